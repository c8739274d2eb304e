#include "config/ini.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct span {
	const char *start, *end;
};

static bool starts_with(struct span span, const char *prefix)
{
	size_t length = strlen(prefix);

	return (size_t)(span.end - span.start) >= length && memcmp(span.start, prefix, length) == 0;
}

/* Text pasted from a web page has no-break spaces, and joined files have marks in the middle. */
static struct span trim(struct span span)
{
	for (;;) {
		size_t length = span.end - span.start;

		if (length && isspace((unsigned char)span.start[0]))
			span.start++;
		else if (starts_with(span, NO_BREAK_SPACE))
			span.start += 2;
		else if (starts_with(span, BYTE_ORDER_MARK))
			span.start += 3;
		else if (length && isspace((unsigned char)span.end[-1]))
			span.end--;
		else if (length >= 2 && memcmp(span.end - 2, NO_BREAK_SPACE, 2) == 0)
			span.end -= 2;
		else
			return span;
	}
}

void ini_mend_namespaces(char *text)
{
	while ((text = strstr(text, NO_BREAK_SPACE)))
		text[0] = text[1] = ' ';
}

static char *cut(char *start, const char *end)
{
	struct span span = trim((struct span){ start, end });

	start[span.end - start] = '\0';
	return start + (span.start - start);
}

static struct span take_line(struct ini *ini)
{
	struct span line = { ini->next, ini->next };

	while (line.end < ini->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	ini->next = line.end;
	if (starts_with((struct span){ line.end, ini->end }, "\r\n"))
		ini->next++;
	if (ini->next < ini->end)
		ini->next++;
	ini->lines_read++;
	return line;
}

/* Reads up to the end of a line that does not continue, and returns the length or an error. */
static int join_lines(struct ini *ini, unsigned *first_line, struct error *err)
{
	size_t length = 0;
	int r = 0;

	while (ini->next < ini->end) {
		struct span whole = take_line(ini), line = trim(whole);
		size_t size = line.end - line.start;
		bool is_comment = size && (line.start[0] == '#' || line.start[0] == ';');
		bool continues = !is_comment && size && line.end[-1] == '\\';

		if (!length && r == 0)
			*first_line = ini->lines_read;
		if (memchr(line.start, '\0', size))
			r = error_set(err, EINVAL,
				      "this line has a NUL byte; is this a text file?");
		if ((size_t)(whole.end - whole.start) > INI_LINE_MAX ||
		    length + size > INI_LINE_MAX)
			r = error_set(err, E2BIG, "this line is longer than the limit of 16 KiB");
		if (r == 0 && (is_comment || (!size && !length)))
			continue;
		if (r == 0) {
			line = trim((struct span){ line.start, line.end - continues });
			memcpy(ini->buffer + length, line.start, line.end - line.start);
			length += line.end - line.start;
			if (continues)
				ini->buffer[length++] = ' ';
		}
		if (!continues)
			break;
	}
	return r < 0 ? r : (int)length;
}

static int read_header(char *line, struct ini_item *item, struct error *err)
{
	char *close = strchr(line, ']');

	item->section = line + 1;
	if (!close)
		return error_set(err, EINVAL, "this section header lacks its ']'");
	if (close[1])
		return error_set(err, EINVAL,
				 "text follows the section header; a key or a comment takes a line "
				 "of its own");
	item->section = cut(line + 1, close);
	ini_mend_namespaces(item->section);
	return 1;
}

int ini_next(struct ini *ini, struct ini_item *item, struct error *err)
{
	struct span rest = { ini->next, ini->end };

	*item = (struct ini_item){ .line = ini->lines_read + 1 };
	if (starts_with(rest, "\xff\xfe") || starts_with(rest, "\xfe\xff")) {
		ini->next = ini->end;
		return error_set(err, EINVAL, "this file is UTF-16; save it as UTF-8");
	}

	int length = join_lines(ini, &item->line, err);
	if (length <= 0)
		return length;

	char *line = cut(ini->buffer, ini->buffer + length);
	if (line[0] == '[')
		return read_header(line, item, err);

	char *equals = strchr(line, '=');
	if (!equals || equals == line)
		return error_set(err, EINVAL, "expected 'key = value' or '[section]', not '%.60s'",
				 line);
	item->value = cut(equals + 1, equals + strlen(equals));
	item->key = cut(line, equals);
	return 1;
}
