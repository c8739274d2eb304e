/* Keeps text that comes from processes and files from acting on a terminal. */
#pragma once

#include "ctl/base/ctl.h"

/*
 * Writes text with control characters, invisible formatting and bytes that are not UTF-8 spelled as
 * escapes: \n, \x1b, \u202e.
 */
void terminal_write(FILE *out, const char *text, size_t length);
void terminal_puts(FILE *out, const char *text);

/* The same, in quotes unless the text is one plain word. */
void terminal_write_word(FILE *out, const char *text, size_t length);

/* Returns what terminal_puts() would write. The caller frees it. */
char *terminal_escape(const char *text);

/* Writes JSON text with those characters as JSON escapes, which changes none of its values. */
void terminal_write_json(FILE *out, const char *json, size_t length);

/* These take escaped text. They return its width, and how many of its bytes fit in `columns`. */
size_t terminal_width(const char *text);
size_t terminal_fit(const char *text, size_t columns);

struct terminal_size {
	size_t columns, rows;
};

/*
 * The size of standard output. If that is no terminal: $COLUMNS or 100 columns, and SIZE_MAX rows.
 */
struct terminal_size terminal_size(void);
