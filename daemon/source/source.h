/*
 * An event source is what a name in `event` stands for: the attributes to open it with, its fields,
 * and what it can do. Each kind of source has a file of its own and a row in source.c. Outside this
 * folder, nothing knows the kinds. Every call may block, and is for one thread at a time.
 */
#pragma once

#include <linux/perf_event.h>

#include "config/spec.h"
#include "format/event_format.h"
#include "source/tracefs.h"

enum source_trait {
	SOURCE_CAN_FILTER = 1 << 0, /* The kernel takes a filter for it. */
	SOURCE_CAN_COUNT = 1 << 1,  /* Its counter is the number of hits, with no ring needed. */
	SOURCE_CAN_OPEN_TWICE = 1 << 2, /* A second event sees the same hits, at little cost. */
	SOURCE_IS_WEIGHTED = 1 << 3,    /* A hit adds more than one to its counter. */
	SOURCE_IS_EXEC = 1 << 4,        /* It fires once for each exec. */
	SOURCE_IS_EXIT = 1 << 5,        /* It fires once for each exit. */
	SOURCE_HAS_LOCAL_PIDS = 1 << 6, /* Its fields count pids in the caller's pid namespace. */
	SOURCE_IS_SCHEDULER = 1 << 7,   /* Its fields name the task that is woken or switched to. */
};

/* Where sources are looked up. */
struct source_catalog {
	struct tracefs *tracefs;
};

struct event_source {
	const struct source_kind *kind;
	struct event_format *format; /* Its name and its fields, of which there may be none. */
	struct perf_event_attr attr; /* with its type, config, period and own parts of a sample */
	unsigned traits;
};

struct source_kind {
	/* Whether a name or a glob is of this kind. The last kind has none, and takes the rest. */
	bool (*claims)(const char *pattern);
	/* Refuses the keys that do not suit it, with a located error. */
	int (*check)(const struct spec *spec, struct error *err);
	/* These do the work of the functions of the same names below. `release` may be NULL. */
	int (*match)(struct source_catalog *catalog, const char *pattern, struct strv *names,
		     struct error *err);
	int (*acquire)(struct source_catalog *catalog, const char *name, const struct spec *spec,
		       struct event_source *source, struct error *err);
	void (*release)(struct event_source *source);
};

extern const struct source_kind source_cpu_clock, source_tracepoint;

/* Checks a spec's keys against the kinds of its events. It needs no kernel. */
int source_check_spec(const struct spec *spec, struct error *err);

/*
 * Appends the full name of each source that pattern selects. Returns -ENOENT if and only if there
 * is none. Finding a hint for that takes milliseconds, which a NULL err saves.
 */
int source_match(struct source_catalog *catalog, const char *pattern, struct strv *names,
		 struct error *err);

/* Makes the source of a full name ready to be opened for spec. With a NULL spec, only describes it.
 */
int source_acquire(struct source_catalog *catalog, const char *name, const struct spec *spec,
		   struct event_source *ret, struct error *err);

/* Call it after the evlists that use the source have been freed. All zeros can be released. */
void source_release(struct event_source *source);
