#include "base/put.h"

#include <endian.h>

static const char hex_digits[] = "0123456789abcdef";

/* Splits a value below 10^8 into one digit a byte, the first in the lowest, without a loop. */
static uint64_t spread_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = high | (fours - high * 100) << 16;
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

static void store_digits(char *out, uint64_t digits)
{
	digits = htole64(digits | 0x3030303030303030);
	memcpy(out, &digits, sizeof(digits));
}

char *put_eight_digits(char *out, uint32_t value)
{
	store_digits(out, spread_digits(value));
	return out + 8;
}

static char *put_short(char *out, uint32_t value)
{
	if (value < 10) {
		*out = (char)('0' + value);
		return out + 1;
	}
	uint64_t digits = spread_digits(value);
	unsigned zeros = __builtin_ctzll(digits) / 8;

	store_digits(out, digits >> 8 * zeros);
	return out + 8 - zeros;
}

char *put_unsigned(char *out, uint64_t value)
{
	if (value < 100000000)
		return put_short(out, value);

	uint64_t high = value / 100000000;

	if (high < 100000000)
		out = put_short(out, high);
	else
		out = put_eight_digits(put_short(out, high / 100000000), high % 100000000);
	return put_eight_digits(out, value % 100000000);
}

char *put_signed(char *out, int64_t value)
{
	if (value >= 0)
		return put_unsigned(out, value);
	*out = '-';
	return put_unsigned(out + 1, -(uint64_t)value);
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
		} else if (p[0] == 0xc2 && p[1] < 0xa0) {
			/* Terminals obey C1 controls too, and people run socat on terminals. */
			out = put_hex_bytes(PUT_LITERAL(out, "\\u00"), p + 1, 1);
		} else {
			out = put_bytes(out, p, n);
		}
	}
	*out++ = '"';
	return out;
}
