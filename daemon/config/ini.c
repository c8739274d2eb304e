#include "config/ini.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct range {
	const char *start, *end;
};

static bool starts_with(struct range range, const char *prefix)
{
	size_t length = strlen(prefix);

	return (size_t)(range.end - range.start) >= length &&
	       memcmp(range.start, prefix, length) == 0;
}

/*
 * Text pasted from a web page has no-break spaces, and concatenated files have byte order marks in
 * the middle.
 */
static struct range trim(struct range range)
{
	for (;;) {
		size_t length = range.end - range.start;

		if (length && isspace((unsigned char)range.start[0]))
			range.start++;
		else if (starts_with(range, NO_BREAK_SPACE))
			range.start += 2;
		else if (starts_with(range, BYTE_ORDER_MARK))
			range.start += 3;
		else if (length && isspace((unsigned char)range.end[-1]))
			range.end--;
		else if (length >= 2 && memcmp(range.end - 2, NO_BREAK_SPACE, 2) == 0)
			range.end -= 2;
		else
			return range;
	}
}

void ini_replace_no_break_spaces(char *text)
{
	while ((text = strstr(text, NO_BREAK_SPACE)))
		text[0] = text[1] = ' ';
}

static char *cut(char *start, const char *end)
{
	struct range range = trim((struct range){ start, end });

	start[range.end - start] = '\0';
	return start + (range.start - start);
}

/* Returns the start of the comment in value, or value.end. */
static const char *find_comment(struct range value)
{
	char outer = value.start < value.end && strchr("\"'", *value.start) ? *value.start : '\0';
	char quote = '\0';

	/* A filter in quotes may have more of the same quotes inside. */
	if (outer && value.end[-1] == outer)
		return value.end;
	for (const char *at = value.start; at < value.end; at++) {
		struct range before = { MAX(at - 2, value.start), at };

		if (outer && at[0] == '\\' && at + 1 < value.end && at[1] == outer)
			at++;
		else if (*at == quote)
			quote = '\0';
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
		else if (!quote && (*at == '#' || *at == ';') &&
			 (at == value.start || isspace((unsigned char)at[-1]) ||
			  starts_with(before, NO_BREAK_SPACE)))
			return at;
	}
	return value.end;
}

void ini_cut_comment(char *value)
{
	const char *end = strchr(value, '\0'),
		   *comment = find_comment((struct range){ value, end });
	struct range kept = trim((struct range){ value, comment });

	if (comment < end)
		value[kept.start < kept.end ? kept.end - value : 0] = '\0';
}

/* The comment would swallow the next line, unnoticed. */
static int check_continued(const char *line, size_t length, struct error *err)
{
	const char *equals = memchr(line, '=', length);
	struct range value = trim((struct range){ equals ? equals + 1 : line, line + length });

	if (find_comment(value) == value.end)
		return 0;
	return error_set(err, EINVAL,
			 "a line that continues with a backslash cannot have a comment; put the "
			 "comment on a line of its own");
}

static struct range take_line(struct ini *ini)
{
	struct range line = { ini->next, ini->next };

	while (line.end < ini->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	ini->next = line.end;
	if (starts_with((struct range){ line.end, ini->end }, "\r\n"))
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
		struct range whole = take_line(ini), line = trim(whole);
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
			line = trim((struct range){ line.start, line.end - continues });
			memcpy(ini->buffer + length, line.start, line.end - line.start);
			length += line.end - line.start;
			if (continues)
				ini->buffer[length++] = ' ';
			if (continues && size > 1)
				r = check_continued(ini->buffer, length, err);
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
	ini_cut_comment(close + 1);
	if (close[1])
		return error_set(err, EINVAL,
				 "text follows the section header; a key takes a line of its own");
	item->section = cut(line + 1, close);
	ini_replace_no_break_spaces(item->section);
	return 1;
}

int ini_next(struct ini *ini, struct ini_item *item, struct error *err)
{
	struct range rest = { ini->next, ini->end };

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
