#include "ctl/view/table.h"

#define GAP 2
#define NARROWEST_CUT 8

struct layout {
	size_t count;
	size_t *widths; /* 0 for a column that is left out */
};

void table_add(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	CLEANUP(freep) char *text = xvasprintf(format, arguments);

	va_end(arguments);
	table->cells = must(reallocarray(table->cells, table->count + 1, sizeof(char *)));
	table->cells[table->count++] = terminal_escape(text);
}

/* The caller frees the widths. */
static struct layout measure(const struct table *table)
{
	struct layout layout = { .count = 1 };

	while (table->columns[layout.count].title)
		layout.count++;
	layout.widths = must(calloc(layout.count, sizeof(*layout.widths)));
	for (size_t i = 0; i < table->count; i++) {
		size_t column = i % layout.count, width = terminal_width(table->cells[i]);

		if (width > 0)
			width = MAX(width, terminal_width(table->columns[column].title));
		layout.widths[column] = MAX(layout.widths[column], width);
	}
	return layout;
}

/* Takes one step toward fitting. Returns false when it fits, or nothing more can be done. */
static bool shrink(struct layout *layout, const struct column *columns, size_t width)
{
	size_t total = 0, *drop_order = NULL, *widest = NULL;
	unsigned highest = 0;

	for (size_t i = 0; i < layout->count; i++) {
		size_t *each = &layout->widths[i];

		if (*each == 0)
			continue;
		total += *each + (total ? GAP : 0);
		if (columns[i].drop_order > highest) {
			highest = columns[i].drop_order;
			drop_order = each;
		}
		if (!columns[i].right && *each > (widest ? *widest : NARROWEST_CUT))
			widest = each;
	}
	if (total <= width || (!drop_order && !widest))
		return false;
	/* A column wider than half of the line is cut before another is dropped. */
	if (widest && (!drop_order || *widest > width / 2))
		--*widest;
	else
		*drop_order = 0;
	return true;
}

static void print_row(FILE *out, const struct layout *layout, const struct column *columns,
		      char *const *cells)
{
	size_t pending_spaces = 0; /* which are written only if text follows */

	for (size_t i = 0; i < layout->count; i++) {
		const char *text = cells ? cells[i] : columns[i].title;
		size_t room = layout->widths[i], width = terminal_width(text);
		size_t padding = room > width ? room - width : 0;

		if (room == 0)
			continue;
		pending_spaces += columns[i].right ? padding : 0;
		if (width > room)
			fprintf(out, "%*s%.*s~", (int)pending_spaces, "",
				(int)terminal_fit(text, room - 1), text);
		else if (width > 0)
			fprintf(out, "%*s%s", (int)pending_spaces, "", text);
		pending_spaces =
			(width > 0 ? 0 : pending_spaces) + (columns[i].right ? 0 : padding) + GAP;
	}
	fputc('\n', out);
}

void table_print(const struct table *table, FILE *out, size_t width)
{
	if (table->count == 0)
		return;

	struct layout layout = measure(table);

	while (shrink(&layout, table->columns, width))
		continue;
	print_row(out, &layout, table->columns, NULL);
	for (size_t i = 0; i + layout.count <= table->count; i += layout.count)
		print_row(out, &layout, table->columns, table->cells + i);
	free(layout.widths);
}

void table_clear(struct table *table)
{
	while (table->count > 0)
		free(table->cells[--table->count]);
	free(table->cells);
}
