/* Aligned columns that fit a width. */
#pragma once

#include "ctl/base/terminal.h"

struct column {
	const char *title;   /* NULL ends the list */
	bool right;          /* aligned to the right, as numbers are */
	unsigned drop_order; /* when space is short, the highest is dropped first; 0 never is */
};

struct table {
	const struct column *columns;
	char **cells;
	size_t count;
};

/* Adds the next cell, made safe for a terminal. Rows fill from left to right. */
void table_add(struct table *table, const char *format, ...) PRINTF(2, 3);

/* To fit `width`, drops empty columns, then others by drop_order, then cuts the widest text. */
void table_print(const struct table *table, FILE *out, size_t width);

/* Suits CLEANUP(). */
void table_clear(struct table *table);
