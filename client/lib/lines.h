/* Cuts a stream of bytes into lines. All zeros is the start of a stream. */
#pragma once

#include <stdbool.h>

#include "tracepointd.h"

struct lines {
	char *data;
	size_t capacity;
	size_t start, searched, end; /* no newline lies between the first two */
	uint64_t offset;             /* of data[start] in the stream */
	uint64_t count;              /* of lines taken */
	bool skipping;               /* the rest of a line that was too long */
	bool finished;               /* set by the owner at the end of the input */
	bool unterminated;           /* the last line taken had no newline */
};

/* Returns room for size bytes, or NULL. The caller adds the number that it wrote to `end`. */
char *lines_reserve(struct lines *lines, size_t size);

/*
 * Sets json, length, offset and line from the next line that is not blank. TPD_ERROR is a line
 * longer than TPD_LINE_MAX, for which only the last two are set.
 */
enum tpd_state lines_next(struct lines *lines, struct tpd_record *record);

void lines_clear(struct lines *lines);
