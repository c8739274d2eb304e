#include "ctl/base/terminal.h"

#include <sys/ioctl.h>
#include <wchar.h>

#include "common/utf8.h"

static bool is_plain(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

static void write_escaped(FILE *out, const char *text, size_t length, bool quoted)
{
	for (size_t at = 0, size; at < length; at += size) {
		uint32_t code;

		for (size = 0; at + size < length && is_plain(text[at + size]);)
			size++;
		if (size > 0) {
			fwrite_unlocked(text + at, 1, size, out);
			continue;
		}
		size = utf8_decode(text + at, length - at, &code);
		if (code == '\n' || code == '\t')
			fputs(code == '\n' ? "\\n" : "\\t", out);
		else if (code < ' ' || code == 0x7f || code == UTF8_INVALID)
			fprintf(out, "\\x%02x", (unsigned char)text[at]);
		else if (utf8_needs_escape(code))
			fprintf(out, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
		else if (quoted && (code == '"' || code == '\\'))
			fprintf(out, "\\%c", code);
		else
			fwrite_unlocked(text + at, 1, size, out);
	}
}

void terminal_write(FILE *out, const char *text, size_t length)
{
	write_escaped(out, text, length, false);
}

void terminal_puts(FILE *out, const char *text)
{
	write_escaped(out, text, strlen(text), false);
}

void terminal_write_word(FILE *out, const char *text, size_t length)
{
	bool quoted = length == 0;

	for (size_t i = 0; i < length; i++)
		quoted |= (unsigned char)text[i] <= ' ' || text[i] == '"' || text[i] == '\\' ||
			  text[i] == '=';
	if (quoted)
		fputc('"', out);
	write_escaped(out, text, length, quoted);
	if (quoted)
		fputc('"', out);
}

char *terminal_escape(const char *text)
{
	char *escaped;
	FILE *out = memstream_open(&escaped);

	terminal_puts(out, text);
	fclose(out);
	return must(escaped);
}

/* Returns the first byte that is 0x7f or above, or `end`. It tests eight bytes at a time. */
static const char *skip_ascii(const char *at, const char *end)
{
	for (uint64_t word; end - at >= 8; at += 8) {
		memcpy(&word, at, 8);
		if (((word + 0x0101010101010101) | word) & 0x8080808080808080)
			break;
	}
	while (at < end && (unsigned char)*at < 0x7f)
		at++;
	return at;
}

/* In valid JSON these characters occur only inside strings, where an escape means the same. */
void terminal_write_json(FILE *out, const char *json, size_t length)
{
	const char *end = json + length;

	for (const char *at = json;;) {
		uint32_t code;

		at = skip_ascii(at, end);
		if (at == end)
			break;

		size_t size = utf8_decode(at, end - at, &code);

		at += size;
		if (!utf8_needs_escape(code))
			continue;
		fwrite_unlocked(json, 1, at - size - json, out);
		if (code > 0xffff)
			fprintf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10),
				0xdc00 + (code & 0x3ff));
		else
			fprintf(out, "\\u%04x", code);
		json = at;
	}
	fwrite_unlocked(json, 1, end - json, out);
}

static size_t measure(const char *text, size_t columns, size_t *ret_width)
{
	size_t length = strlen(text), at = 0;

	for (*ret_width = 0; at < length;) {
		uint32_t code;
		size_t size = utf8_decode(text + at, length - at, &code);
		int width = code == UTF8_INVALID ? 1 : abs(wcwidth(code));

		if (*ret_width + width > columns)
			break;
		*ret_width += width;
		at += size;
	}
	return at;
}

size_t terminal_width(const char *text)
{
	size_t width;

	measure(text, SIZE_MAX, &width);
	return width;
}

size_t terminal_fit(const char *text, size_t columns)
{
	size_t width;

	return measure(text, columns, &width);
}

struct terminal_size terminal_size(void)
{
	const char *variable = getenv("COLUMNS");
	long columns = variable ? strtol(variable, NULL, 10) : 0;
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row)
		return (struct terminal_size){ size.ws_col, size.ws_row };
	return (struct terminal_size){ columns > 0 ? columns : 100, SIZE_MAX };
}
