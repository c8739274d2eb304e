/* UTF-8 decoding, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UTF8_INVALID UINT32_MAX

/*
 * Decodes the first character of text, reading at most `left` bytes and never past a NUL. Returns
 * its length. A byte that starts no valid character has the length 1 and the code UTF8_INVALID.
 */
static inline size_t utf8_decode(const char *text, size_t left, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned char first = *text;
	size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
	uint32_t code = first & (0x7f >> length);

	*ret = first < 0x80 ? first : UTF8_INVALID;
	if (first < 0xc2 || first > 0xf4 || length > left)
		return 1;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 1;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 1;
	*ret = code;
	return length;
}

static inline bool utf8_is_valid(const char *text)
{
	uint32_t code = 0;

	while (*text && code != UTF8_INVALID)
		text += utf8_decode(text, SIZE_MAX, &code);
	return code != UTF8_INVALID;
}

/* Whether a character is a control, or can hide, reorder or break the text around it. */
static inline bool utf8_needs_escape(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0xad || code == 0x61c ||
	       code == 0x180e || (code >= 0x200b && code <= 0x200f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) ||
	       code == 0xfeff || (code >= 0xfff9 && code <= 0xfffb) ||
	       (code >= 0xe0000 && code <= 0xe007f);
}
