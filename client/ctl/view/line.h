/*
 * The text of one record, put together in memory from pieces of its JSON. It is safe for a
 * terminal, and can be wrapped between words.
 */
#pragma once

#include "ctl/base/ctl.h"
#include "ctl/view/members.h"

/* All zeros is the empty one. */
struct line {
	char *data;
	size_t length, size;
	size_t columns; /* Lines are wrapped to this width, unless it is 0. */
};

void line_grow(struct line *line, size_t more);

/* Appends text that needs no escaping. */
static inline void line_append(struct line *line, const char *text, size_t length)
{
	if (line->length + length >= line->size)
		line_grow(line, length);
	memcpy(line->data + line->length, text, length);
	line->length += length;
}

static inline void line_puts(struct line *line, const char *text)
{
	line_append(line, text, strlen(text));
}

/* Appends a space at which the line may be wrapped. Until then, a tab stands for it. */
static inline void line_space(struct line *line)
{
	line_append(line, line->columns ? "\t" : " ", 1);
}

/* Appends any text, escaped. */
void line_escape(struct line *line, const char *text, size_t length);

/* Appends a JSON value as one word. What is absent or null gives "?". */
void line_value(struct line *line, struct json_span value);

/* The same for the part of a string that follows its first `skip` bytes, which are ASCII. */
void line_string_from(struct line *line, struct json_span string, size_t skip);

/* Appends " name=value". */
void line_named(struct line *line, struct json_span name, struct json_span value);

/* Writes the text and a newline, and makes the line empty. */
void line_flush(struct line *line, FILE *out);
