/* The event sources that a spec names on this kernel, each with its compiled filter. */
#pragma once

#include "source/source.h"

struct source_item {
	struct event_source source;
	char *filter;  /* in the kernel's syntax, or NULL */
	bool is_named; /* It was given by its name, and not only by a glob. */
};

/* A sample names its event by its index here. The ends of pairs follow the starts. */
struct source_list {
	struct source_item *items;
	size_t start_count, count;
	struct strv missing; /* the patterns of an optional subscription that match nothing */
};

/* Blocks. The list is empty if an optional subscription lacks all its starts or all its ends. */
int source_list_resolve(struct source_list *sources, const struct spec *spec,
			struct source_catalog *catalog, struct error *err);
void source_list_clear(struct source_list *sources);

/* Warns of each pattern that matches nothing, and of each test in a filter that can never match. */
void source_list_log_warnings(const struct source_list *sources, const struct spec *spec);

static inline const struct event_format *source_list_format(const struct source_list *sources,
							    size_t index)
{
	return sources->items[index].source.format;
}

static inline const char *source_list_name(const struct source_list *sources, size_t index)
{
	return source_list_format(sources, index)->name;
}
