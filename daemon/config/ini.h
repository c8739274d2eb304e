/* Splits config text into section headers and assignments. It knows no key or section by name. */
#pragma once

#include "base/error.h"

#define INI_LINE_MAX (16 * KIB)

/* Set next and end to the text, and the rest to zero. */
struct ini {
	const char *next, *end;
	unsigned lines_read;
	char buffer[INI_LINE_MAX + 1];
};

/* The strings are trimmed, may be changed, and last until the next call. */
struct ini_item {
	unsigned line;
	char *section; /* what stands between the brackets, or NULL for an assignment */
	char *key, *value;
};

/*
 * Returns 1 for an item and 0 at the end. After an error, item->line is set, item->section is not
 * NULL if the line was meant as a header, and reading can go on.
 */
int ini_next(struct ini *ini, struct ini_item *item, struct error *err);

/*
 * Removes a comment from the end of a value. It starts with a # or ; that follows a space and is
 * outside quotes. The caller knows whether the key allows one.
 */
void ini_cut_comment(char *value);

/* Turns no-break spaces into plain ones. */
void ini_replace_no_break_spaces(char *text);
