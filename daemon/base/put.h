/*
 * Writes pieces of JSON into memory that the caller has sized, and returns the new end. Nothing
 * here allocates, checks for room or adds a NUL. A function may scribble beyond the end that it
 * returns, but never beyond its stated maximum.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PUT_NUMBER_MAX 24
#define PUT_BILLION 1000000000
#define PUT_STRING_MAX(length) (6 * (size_t)(length) + 2)

static inline char *put_bytes(char *out, const void *data, size_t size)
{
	memcpy(out, data, size);
	return out + size;
}

#define PUT_LITERAL(out, literal) put_bytes(out, "" literal, sizeof(literal) - 1)

/* "000" to "999", one after the other. */
extern const char put_triples[];

/* Exactly three digits of a value below 1000. It scribbles on one more byte. */
static inline char *put_three_digits(char *out, uint32_t value)
{
	memcpy(out, put_triples + 3 * (size_t)value, 4);
	return out + 3;
}

/* The same for a value below 10^9. */
static inline char *put_nine_digits(char *out, uint32_t value)
{
	uint32_t millions = value / 1000000, thousands = value / 1000;

	put_three_digits(out, millions);
	put_three_digits(out + 3, thousands - 1000 * millions);
	return put_three_digits(out + 6, value - 1000 * thousands);
}

static inline char *put_leading_digits(char *out, uint32_t value)
{
	size_t zeros = (value < 100) + (value < 10);

	memcpy(out, put_triples + 3 * (size_t)value + zeros, 4);
	return out + 3 - zeros;
}

char *put_long(char *out, uint64_t value);

/* Each writes at most PUT_NUMBER_MAX bytes. put_hex() writes bare digits, without 0x. */
static inline char *put_unsigned(char *out, uint64_t value)
{
	uint32_t low = value, thousands = low / 1000, millions = low / 1000000;

	if (value < 1000)
		return put_leading_digits(out, low);
	if (value >= PUT_BILLION)
		return put_long(out, value);
	if (millions)
		out = put_three_digits(put_leading_digits(out, millions),
				       thousands - 1000 * millions);
	else
		out = put_leading_digits(out, thousands);
	return put_three_digits(out, low - 1000 * thousands);
}

static inline char *put_signed(char *out, int64_t value)
{
	*out = '-';
	return put_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

char *put_hex(char *out, uint64_t value);

/* Writes two hex digits for each byte. */
char *put_hex_bytes(char *out, const void *data, size_t size);

/*
 * Returns the code point at data if it is a character above ASCII that can disguise the text around
 * it on a terminal: a C1 control, a bidirectional control, or a line or paragraph separator.
 * Otherwise it returns 0.
 */
unsigned utf8_control(const void *data, size_t size);

/*
 * Writes a quoted string, with all controls escaped. A byte that is not part of valid UTF-8 becomes
 * U+FFFD and sets *invalid, which may be NULL and is otherwise left alone.
 */
char *put_string(char *out, const void *data, size_t length, bool *invalid);
