/* The tracepoints that a spec names on this kernel, each with its compiled filter. */
#pragma once

#include "config/spec.h"
#include "format/event_format.h"
#include "source/tracefs.h"

/* Samples name their event by its index here. The ends of pairs follow the starts. */
struct source_list {
	struct event_format **formats; /* NULL for cpu-clock */
	char **filters;                /* NULL where there is none */
	size_t start_count, count;
	struct strv named;   /* the tracepoints that were given by name, and not by a glob */
	struct strv missing; /* the patterns of an optional subscription that match nothing */
};

/* Blocks. It selects nothing if an optional subscription lacks all its starts or all its ends. */
int source_list_resolve(struct source_list *sources, const struct spec *spec,
			struct tracefs *tracefs, struct error *err);
void source_list_clear(struct source_list *sources);

/* Warns of each of the spec's filters that has a test which can never match. */
void source_list_log_warnings(const struct source_list *sources, const struct spec *spec);

static inline const char *source_list_name(const struct source_list *sources, size_t index)
{
	return sources->formats[index] ? sources->formats[index]->name : SPEC_CPU_CLOCK;
}

/* Whether each hit adds nanoseconds to the tracepoint's counter, and not one. */
bool source_list_is_weighted(const struct source_list *sources, size_t index);
