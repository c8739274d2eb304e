#include "lines.h"

#include <stdlib.h>
#include <string.h>

#include "scan.h"

#define BOM "\xef\xbb\xbf"

char *lines_reserve(struct lines *lines, size_t size)
{
	if (lines->start > 0) {
		memmove(lines->data, lines->data + lines->start, lines->end - lines->start);
		lines->searched -= lines->start;
		lines->end -= lines->start;
		lines->start = 0;
	}
	if (size > SIZE_MAX / 4 || lines->end > SIZE_MAX / 4)
		return NULL;

	/* One byte more, for the NUL of a last line that has no newline to overwrite. */
	size_t needed = lines->end + size + 1;

	if (needed > lines->capacity) {
		char *data = realloc(lines->data, needed + needed / 2);

		if (!data)
			return NULL;
		lines->data = data;
		lines->capacity = needed + needed / 2;
	}
	return lines->data + lines->end;
}

static void consume(struct lines *lines, size_t size)
{
	lines->start += size;
	lines->searched = lines->start;
	lines->offset += size;
}

/* Files that were joined with cat can have a byte order mark on any line. */
static void trim(char *line, size_t length, struct tpd_record *record)
{
	while (length > 0 &&
	       (line[length - 1] == '\r' || line[length - 1] == ' ' || line[length - 1] == '\t'))
		length--;
	line[length] = '\0';

	bool marked = length >= strlen(BOM) && memcmp(line, BOM, strlen(BOM)) == 0;

	record->json = scan_skip_space(line + (marked ? strlen(BOM) : 0));
	record->length = line + length - record->json;
	record->offset += record->json - line;
}

enum tpd_state lines_next(struct lines *lines, struct tpd_record *record)
{
	while (lines->start < lines->end) {
		char *line = lines->data + lines->start;
		char *newline =
			memchr(lines->data + lines->searched, '\n', lines->end - lines->searched);
		size_t length = newline ? (size_t)(newline - line) : lines->end - lines->start;
		bool skipped = lines->skipping, too_long = length > TPD_LINE_MAX;

		if (!newline && !lines->finished && !skipped && !too_long) {
			lines->searched = lines->end;
			break;
		}
		record->offset = lines->offset;
		consume(lines, length + (newline != NULL));
		lines->skipping = !newline && (skipped || too_long);
		if (skipped)
			continue;
		record->line = ++lines->count;
		if (too_long)
			return TPD_ERROR;
		lines->unterminated = !newline;
		trim(line, length, record);
		if (record->length > 0)
			return TPD_OK;
	}
	return lines->finished ? TPD_END : TPD_NEED_DATA;
}

void lines_clear(struct lines *lines)
{
	free(lines->data);
	*lines = (struct lines){ 0 };
}
