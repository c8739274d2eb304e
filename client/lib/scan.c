#include "scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "common/utf8.h"

#define DEPTH_MAX 32

/* Each skip_*() returns the end of what it skipped, or NULL if that is not valid. */

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

const char *scan_skip_space(const char *text)
{
	while (*text <= ' ' && (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n'))
		text++;
	return text;
}

static const char *skip_escape(const char *at)
{
	if (at[1] != 'u')
		return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
	for (int i = 2; i < 6; i++)
		if (!isxdigit((unsigned char)at[i]))
			return NULL;
	return at + 6;
}

static const char *skip_multibyte(const char *at)
{
	size_t length = utf8_decode(at, SIZE_MAX, &(uint32_t){ 0 });

	return length > 1 ? at + length : NULL;
}

static inline const char *skip_string(const char *at)
{
	static const bool plain[256] = { [' ' ... '!'] = true,
					 ['#' ... '['] = true,
					 [']' ... 0x7f] = true };

	if (*at++ != '"')
		return NULL;
	while (at) {
		while (plain[(unsigned char)*at])
			at++;
		if (*at == '"')
			return at + 1;
		at = *at == '\\' ? skip_escape(at) : skip_multibyte(at);
	}
	return NULL;
}

static const char *skip_digits(const char *at)
{
	if (!is_digit(*at))
		return NULL;
	while (is_digit(*at))
		at++;
	return at;
}

static const char *skip_number(const char *at)
{
	at += *at == '-';
	at = *at == '0' ? at + 1 : skip_digits(at);
	if (at && *at == '.')
		at = skip_digits(at + 1);
	if (at && (*at == 'e' || *at == 'E'))
		at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
	return at;
}

static const char *skip_word(const char *at, const char *word)
{
	return strncmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static const char *skip_container(const char *at, unsigned depth)
{
	struct scan inner = scan_open(at);

	if (depth >= DEPTH_MAX)
		return NULL;
	inner.depth = depth;
	while (scan_next(&inner))
		continue;
	return inner.at;
}

static const char *skip_value(const char *at, unsigned depth)
{
	switch (*at) {
	case '"':
		return skip_string(at);
	case '{':
	case '[':
		return skip_container(at, depth);
	case 't':
		return skip_word(at, "true");
	case 'f':
		return skip_word(at, "false");
	case 'n':
		return skip_word(at, "null");
	default:
		return skip_number(at);
	}
}

struct scan scan_open(const char *text)
{
	if (*text != '{' && *text != '[')
		return (struct scan){ .at = NULL };
	return (struct scan){ .at = text + 1, .closer = *text == '{' ? '}' : ']' };
}

static const char *skip_name(const char *at, struct json_span *name)
{
	*name = (struct json_span){ at, skip_string(at) };
	if (!name->end)
		return NULL;
	at = scan_skip_space(name->end);
	return *at == ':' ? scan_skip_space(at + 1) : NULL;
}

bool scan_next(struct scan *scan)
{
	if (!scan->at)
		return false;

	const char *at = scan_skip_space(scan->at);

	if (*at == scan->closer) {
		scan->at = at + 1;
		return false;
	}
	if (scan->value.start)
		at = *at == ',' ? scan_skip_space(at + 1) : NULL;
	if (at && scan->closer == '}')
		at = skip_name(at, &scan->name);
	scan->at = at ? skip_value(at, scan->depth + 1) : NULL;
	scan->value = (struct json_span){ at, scan->at };
	return scan->at != NULL;
}

static bool find_step(const char *text, const char *step, size_t length, struct json_span *ret)
{
	struct scan scan = scan_open(text);
	bool numeric = length > 0 && strspn(step, "0123456789") == length;
	unsigned long index = numeric ? strtoul(step, NULL, 10) : 0;

	while (scan_next(&scan)) {
		*ret = scan.value;
		if (scan.closer == ']' && numeric && index-- == 0)
			return true;
		if (scan.closer == '}' && (size_t)(scan.name.end - scan.name.start) == length + 2 &&
		    memcmp(scan.name.start + 1, step, length) == 0)
			return true;
	}
	return false;
}

int scan_find(const char *text, const char *path, struct json_span *ret)
{
	struct json_span found = { .start = text };

	do {
		size_t length = strcspn(path, ".");

		if (!find_step(found.start, path, length, &found))
			return -ENOENT;
		path += length;
	} while (*path++);
	*ret = found;
	return *found.start == 'n' ? -ENOENT : 0;
}

static int read_magnitude(struct json_span value, uint64_t *ret)
{
	uint64_t number = 0;

	for (const char *at = value.start + (*value.start == '-'); at < value.end; at++) {
		if (!is_digit(*at))
			return -EINVAL;
		if (__builtin_mul_overflow(number, 10, &number) ||
		    __builtin_add_overflow(number, *at - '0', &number))
			return -ERANGE;
	}
	*ret = number;
	return 0;
}

int scan_uint64(struct json_span value, uint64_t *ret)
{
	uint64_t magnitude;
	int r = read_magnitude(value, &magnitude);

	if (r < 0)
		return r;
	if (*value.start == '-' && magnitude)
		return -ERANGE;
	*ret = magnitude;
	return 0;
}

int scan_int64(struct json_span value, int64_t *ret)
{
	bool negative = *value.start == '-';
	uint64_t magnitude;
	int r = read_magnitude(value, &magnitude);

	if (r < 0)
		return r;
	if (magnitude > (uint64_t)INT64_MAX + negative)
		return -ERANGE;
	*ret = (int64_t)(negative ? -magnitude : magnitude);
	return 0;
}

static uint32_t read_unit(const char *escape)
{
	char digits[5] = { 0 };

	memcpy(digits, escape + 2, 4);
	return strtoul(digits, NULL, 16);
}

/* Reads an escape that skip_escape() has accepted. Half a surrogate pair becomes U+FFFD. */
static uint32_t read_escape(const char **at)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *escape = *at;

	*at = skip_escape(escape);
	if (escape[1] != 'u')
		return meanings[strchr(letters, escape[1]) - letters];

	uint32_t high = read_unit(escape);

	if ((high & 0xf800) != 0xd800)
		return high;

	uint32_t low = escape[6] == '\\' && escape[7] == 'u' ? read_unit(escape + 6) : 0;

	if (high >= 0xdc00 || (low & 0xfc00) != 0xdc00)
		return 0xfffd;
	*at = escape + 12;
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static size_t encode_utf8(uint32_t code, char out[4])
{
	static const unsigned char lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

	for (size_t i = length - 1; i > 0; i--, code >>= 6)
		out[i] = 0x80 | (code & 0x3f);
	out[0] = lead[length] | code;
	return length;
}

int scan_string(struct json_span value, char *buffer, size_t size)
{
	size_t used = 0;

	if (*value.start != '"')
		return -EINVAL;
	if (size == 0)
		return -ERANGE;
	for (const char *at = value.start + 1; at && at < value.end - 1;) {
		char bytes[4] = { *at };
		size_t length = 1;

		if (*at == '\\')
			length = encode_utf8(read_escape(&at), bytes);
		else
			at++;
		if (used + length >= size) {
			buffer[used] = '\0';
			return -ERANGE;
		}
		for (size_t i = 0; i < length; i++)
			buffer[used++] = bytes[i];
	}
	buffer[used] = '\0';
	return used;
}

int scan_find_uint64(const char *text, const char *path, uint64_t *ret)
{
	struct json_span value;
	int r = scan_find(text, path, &value);

	return r < 0 ? r : scan_uint64(value, ret);
}

int scan_find_string(const char *text, const char *path, char *buffer, size_t size)
{
	struct json_span value;
	int r = scan_find(text, path, &value);

	return r < 0 ? r : scan_string(value, buffer, size);
}
