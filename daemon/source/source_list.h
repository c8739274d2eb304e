/* The tracepoints that a spec names on this kernel, each with its compiled filter. */
#pragma once

#include "config/spec.h"
#include "source/tracefs.h"
#include "format/event_format.h"

/* Samples name their event by its index here. The ends of pairs follow the starts. */
struct selection {
	struct tracepoint **tracepoints; /* NULL for cpu-clock */
	char **filters;                  /* NULL where there is none */
	size_t start_count, count;
	struct strv named;   /* the tracepoints that were given by name, and not by a glob */
	struct strv missing; /* the patterns of an optional subscription that match nothing */
};

/* Blocks. It selects nothing if an optional subscription lacks all its starts or all its ends. */
int selection_resolve(struct selection *selection, const struct spec *spec, struct tracefs *tracefs,
		      struct error *err);
void selection_clear(struct selection *selection);

/* Warns of each of the spec's filters that has a test which can never match. */
void selection_log_warnings(const struct selection *selection, const struct spec *spec);

static inline const char *selection_name(const struct selection *selection, size_t index)
{
	return selection->tracepoints[index] ? selection->tracepoints[index]->name : SPEC_CPU_CLOCK;
}

/* Whether each hit adds nanoseconds to the tracepoint's counter, and not one. */
bool selection_is_weighted(const struct selection *selection, size_t index);
