#include "base/put.h"

static const char hex_digits[] = "0123456789abcdef";

/* clang-format off */
#define ONES(n) n "0" n "1" n "2" n "3" n "4" n "5" n "6" n "7" n "8" n "9"
#define TENS(n) ONES(n "0") ONES(n "1") ONES(n "2") ONES(n "3") ONES(n "4") \
		ONES(n "5") ONES(n "6") ONES(n "7") ONES(n "8") ONES(n "9")

const char put_triples[3 * 1000 + 4] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4")
			   TENS("5") TENS("6") TENS("7") TENS("8") TENS("9");
/* clang-format on */

char *put_long(char *out, uint64_t value)
{
	return put_nine_digits(put_unsigned(out, value / PUT_BILLION), value % PUT_BILLION);
}

char *put_hex(char *out, uint64_t value)
{
	char *end = out + (67 - __builtin_clzll(value | 1)) / 4;

	for (char *p = end; p > out; value >>= 4)
		*--p = hex_digits[value & 15];
	return end;
}

char *put_hex_bytes(char *out, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		*out++ = hex_digits[bytes[i] >> 4];
		*out++ = hex_digits[bytes[i] & 15];
	}
	return out;
}

/* Returns the length of the multi-byte character at p, or 0 if RFC 3629 forbids it. */
static size_t utf8_length(const uint8_t *p, size_t left)
{
	size_t length = p[0] >= 0xf0 ? 4 : p[0] >= 0xe0 ? 3 : 2;
	uint8_t low = p[0] == 0xe0 ? 0xa0 : p[0] == 0xf0 ? 0x90 : 0x80;
	uint8_t high = p[0] == 0xed ? 0x9f : p[0] == 0xf4 ? 0x8f : 0xbf;

	if (p[0] < 0xc2 || p[0] > 0xf4 || length > left || p[1] < low || p[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((p[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

unsigned utf8_control(const void *data, size_t size)
{
	const uint8_t *p = data;
	size_t length = utf8_length(p, size);
	unsigned code = length == 2   ? (p[0] & 0x1f) << 6 | (p[1] & 0x3f)
			: length == 3 ? (p[0] & 0x0f) << 12 | (p[1] & 0x3f) << 6 | (p[2] & 0x3f)
				      : 0;

	return code < 0xa0 || code == 0x061c || code == 0x200e || code == 0x200f ||
			       (code >= 0x2028 && code <= 0x202e) ||
			       (code >= 0x2066 && code <= 0x2069)
		       ? code
		       : 0;
}

/* Tests eight bytes at once for one below 0x20 or above 0x7e, a quote or a backslash. */
static bool all_plain(const uint8_t *p)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word;

	memcpy(&word, p, sizeof(word));
	return !((word | (word + ones) | (word - ones * 0x20) | ((word ^ ones * '"') - ones) |
		  ((word ^ ones * '\\') - ones)) &
		 ones * 0x80);
}

static char *put_ascii(char *out, uint8_t c)
{
	if (c == '"' || c == '\\')
		*out++ = '\\';
	else if (c == '\n')
		return PUT_LITERAL(out, "\\n");
	else if (c == '\t')
		return PUT_LITERAL(out, "\\t");
	else if (c < 0x20 || c == 0x7f)
		return put_hex_bytes(PUT_LITERAL(out, "\\u00"), &c, 1);
	*out++ = (char)c;
	return out;
}

char *put_string(char *out, const void *data, size_t length, bool *invalid)
{
	const uint8_t *bytes = data;

	*out++ = '"';
	for (size_t i = 0, n; i < length; i += n) {
		const uint8_t *p = bytes + i;
		unsigned control;

		if (length - i >= 8 && all_plain(p)) {
			n = 8;
			out = put_bytes(out, p, 8);
		} else if (*p < 0x80) {
			n = 1;
			out = put_ascii(out, *p);
		} else if ((n = utf8_length(p, length - i)) == 0) {
			n = 1;
			out = PUT_LITERAL(out, "\xef\xbf\xbd");
			if (invalid)
				*invalid = true;
		} else if ((control = utf8_control(p, n))) {
			out = put_hex_bytes(PUT_LITERAL(out, "\\u"),
					    (uint8_t[]){ control >> 8, control }, 2);
		} else {
			out = put_bytes(out, p, n);
		}
	}
	*out++ = '"';
	return out;
}
