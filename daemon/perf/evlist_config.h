/* What an evlist opens, as plain data that can be kept and compared. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

#include "base/cpuset.h"

#define EVLIST_DEFAULT_RING_MAX_BYTES ((size_t)8 << 20)

/* One event to open on each CPU. */
struct evsel {
	const char *name;   /* for messages */
	const char *filter; /* in the kernel's syntax, or NULL */
	/* evlist_open() adds the clock, SAMPLE_TYPE_BASE and what the target needs. */
	struct perf_event_attr attr;
	unsigned surplus_samples; /* So many of its first samples stand for no hit. */
	bool is_end;   /* It ends a pair, and so differs from a start on the same tracepoint. */
	bool unscoped; /* It is opened for every task on every CPU, whatever the target. */
	bool optional; /* It is left out, with a warning, if the kernel keeps it from perf. */
	bool weighted; /* A hit adds more than one to its counter. */
	bool wakes;    /* It gets a wake-up event: see wakeup_event.h. */
};

/* All zeros is the empty one. */
struct evlist_config {
	struct evsel *events; /* It owns their strings. */
	size_t count;
	struct cpuset cpus;    /* The events that are not unscoped are opened on these. */
	size_t ring_bytes;     /* On each CPU. With 0, hits are only counted. */
	size_t ring_min_bytes; /* Where records are large: what a default ring can shrink to. */
	bool ring_is_default;  /* The user did not choose the size, so any other would do. */
	bool is_sideband;      /* Its records are delivered ahead of samples: see drain.h. */
};

/* Appends a copy of event, or returns -ENOMEM. */
int evlist_config_add(struct evlist_config *config, const struct evsel *event);
void evlist_config_clear(struct evlist_config *config);

/* Whether an evlist that was opened from one can serve for the other. */
bool evlist_config_equal(const struct evlist_config *a, const struct evlist_config *b);
