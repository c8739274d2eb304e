/* The event sources that a spec names on this kernel, each with its compiled filter. */
#pragma once

#include "source/source.h"

/* In front of a field's name in a key, it stands for the end of a pair. */
#define END_PREFIX "end."

struct source_item {
	struct event_source source;
	char *filter;  /* in the kernel's syntax, or NULL */
	bool is_named; /* It was given by its name, and not only by a glob. */
};

/*
 * A sample names its event by its index here. The ends of pairs follow the starts, and with
 * `until = return` they are in the same order.
 */
struct source_list {
	struct source_item *items;
	size_t start_count, count;
	struct strv missing; /* the patterns of an optional subscription that match nothing */
	struct strv missing_fields; /* those of `optional_fields` that its events lack */
	uint64_t stamp;             /* of its files, from before they were read */
};

/* Where a list is resolved. */
struct source_origin {
	struct source_catalog *catalog;
	int root_fd;          /* Only a spec that names files needs one. */
	bool root_is_interim; /* The scope has yet to start, so a missing file may still come. */
	const struct source_list *before; /* of the version that is being replaced, or NULL */
};

/*
 * Blocks. The list is empty if an optional subscription lacks all its starts or all its ends, or if
 * it cannot do without one of its optional fields.
 */
int source_list_resolve(struct source_list *sources, const struct spec *spec,
			const struct source_origin *origin, struct error *err);
void source_list_clear(struct source_list *sources);

/* Whether a pattern of the spec names a file, as that of a uprobe does. */
bool source_list_names_files(const struct spec *spec);

/* Blocks. A number that changes when a file that the spec names comes, goes or is replaced. */
uint64_t source_list_stamp(const struct spec *spec, const struct source_origin *origin);

/* Blocks. See `is_overwritten` in source.h. */
bool source_list_is_overwritten(const struct source_list *sources);

/* These call the hooks of the same names in source.h. */
void source_list_distrust(const struct source_list *sources);
void source_list_inherit(const struct source_list *sources, const struct source_list *from);
void source_list_upkeep(const struct source_list *sources);

/*
 * Counts through the extras of all sources, which follow the sources in an evlist. Returns the one
 * of that number and the index of its source, or NULL after the last.
 */
const struct source_extra *source_list_extra(const struct source_list *sources, size_t number,
					     unsigned *ret_source);

/* See `target` in source.h. */
bool source_list_has_same_targets(const struct source_list *a, const struct source_list *b);

bool source_list_has_probes(const struct source_list *sources);

/* The sum of its probes' miss counts, as last read. */
uint64_t source_list_misses(const struct source_list *sources);

/* The start or the end of that name, or NULL. */
const struct event_source *source_list_find(const struct source_list *sources, const char *name,
					    bool is_end);

/* Warns of each pattern that matches nothing, and of each test in a filter that can never match. */
void source_list_log_warnings(const struct source_list *sources, const struct spec *spec);

/* Whether its sources are counters that are only read. Either all of them are, or none. */
static inline bool source_list_is_counted(const struct source_list *sources)
{
	return sources->count && sources->items[0].source.traits & SOURCE_IS_COUNTED;
}

static inline const struct event_format *source_list_format(const struct source_list *sources,
							    size_t index)
{
	return sources->items[index].source.format;
}

static inline const char *source_list_name(const struct source_list *sources, size_t index)
{
	return source_list_format(sources, index)->name;
}
