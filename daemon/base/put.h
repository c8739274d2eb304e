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
#define PUT_STRING_MAX(length) (6 * (size_t)(length) + 2)

static inline char *put_bytes(char *out, const void *data, size_t size)
{
	memcpy(out, data, size);
	return out + size;
}

#define PUT_LITERAL(out, literal) put_bytes(out, "" literal, sizeof(literal) - 1)

/* Each writes at most PUT_NUMBER_MAX bytes. put_hex() writes bare digits, without 0x. */
char *put_unsigned(char *out, uint64_t value);
char *put_signed(char *out, int64_t value);
char *put_hex(char *out, uint64_t value);

/* Writes exactly eight decimal digits of a value below 10^8. */
char *put_eight_digits(char *out, uint32_t value);

/* Writes two hex digits for each byte. */
char *put_hex_bytes(char *out, const void *data, size_t size);

/*
 * Writes a quoted string. A byte that is not part of valid UTF-8 becomes U+FFFD and sets *invalid,
 * which may be NULL and is otherwise left alone.
 */
char *put_string(char *out, const void *data, size_t length, bool *invalid);
