/*
 * A growing buffer of bytes. All zeros is the empty one. After an allocation fails, appends do
 * nothing and `failed` stays set, so a caller checks once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/util.h"

struct text {
	char *data; /* NUL-terminated, or NULL while nothing was ever appended */
	size_t length, capacity;
	bool failed;
};

/* Returns room for size bytes at the end, or NULL. text_commit() takes the end of what was used. */
char *text_reserve(struct text *text, size_t size);
void text_commit(struct text *text, char *end);

void text_append(struct text *text, const void *data, size_t size);
void text_puts(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) PRINTF(2, 3);

/* Appends string as a JSON string, quotes included. */
void text_put_json(struct text *text, const char *string);

/* Appends the comma before a JSON member or element, unless that is the first of its kind. */
void text_separate(struct text *text);

/* Empties the buffer and keeps its memory. */
void text_reset(struct text *text);

/* Frees the memory. Suits CLEANUP(). */
void text_clear(struct text *text);
