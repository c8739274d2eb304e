/* A piece of a longer text, for the parsers. It owns nothing and need not end in a NUL. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

struct span {
	const char *at;
	size_t length;
};

/* For "%.*s". */
#define SPAN_ARGS(span) (int)(span).length, (span).at

static inline struct span span_between(const char *start, const char *end)
{
	return (struct span){ start, end - start };
}

static inline struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static inline bool span_is(struct span span, const char *text)
{
	return strlen(text) == span.length && memcmp(span.at, text, span.length) == 0;
}

static inline struct span span_trim(struct span span)
{
	for (; span.length && isspace((unsigned char)span.at[0]); span.length--)
		span.at++;
	while (span.length && isspace((unsigned char)span.at[span.length - 1]))
		span.length--;
	return span;
}

static inline bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* The letters, digits and underscores at the start of text. */
static inline struct span span_word(const char *text)
{
	struct span word = { text, 0 };

	while (is_word_character(text[word.length]))
		word.length++;
	return word;
}

/* Text that is pasted from a web page has no-break spaces. */
static inline const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text) || (text[0] == '\xc2' && text[1] == '\xa0'))
		text += *text == '\xc2' ? 2 : 1;
	return text;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Moves *text past spaces, and then past token if it comes next. */
static inline bool skip_token(const char **text, const char *token)
{
	*text = skip_spaces(*text);
	if (!starts_with(*text, token))
		return false;
	*text += strlen(token);
	return true;
}
