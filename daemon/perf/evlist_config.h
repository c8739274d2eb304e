/* What an evlist opens, as plain data that can be kept and compared. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

#include "base/cpuset.h"

#define EVLIST_DEFAULT_RING_MAX_BYTES ((size_t)8 << 20)
#define EVLIST_COUNTERS_MAX 32
#define EVSEL_PMUS_MAX 256

/* An event as one PMU knows it, and the CPUs to open it on there. */
struct evsel_pmu {
	uint64_t config[3];
	struct cpuset cpus;
	uint64_t type;
};

static inline struct perf_event_attr evsel_pmu_apply(const struct evsel_pmu *pmu,
						     struct perf_event_attr attr)
{
	attr.type = pmu->type;
	attr.config = pmu->config[0];
	attr.config1 = pmu->config[1];
	attr.config2 = pmu->config[2];
	return attr;
}

/* How a lone sample wakes the daemon. The rings are polled unless all events have a way. */
enum evsel_wakeup {
	EVSEL_POLLED,
	EVSEL_WAKEUP_EVENT,  /* see wakeup_event.h */
	EVSEL_WAKEUP_SIGNAL, /* see wakeup_signal.h */
};

/* One event to open on each CPU. */
struct evsel {
	const char *name;   /* for messages */
	const char *filter; /* in the kernel's syntax, or NULL */
	/* evlist_open() adds the clock, SAMPLE_TYPE_BASE and what the target needs. */
	struct perf_event_attr attr;
	unsigned surplus_samples; /* So many of its first samples stand for no hit. */
	/* If it has any, it is opened on each of these: each type of core, say, or memory channel.
	 */
	const struct evsel_pmu *pmus;
	size_t pmu_count;
	bool is_core;  /* It takes one of the processor's own counters. */
	bool is_end;   /* It ends a pair, and so differs from a start on the same tracepoint. */
	bool unscoped; /* It is opened for every task on every CPU, whatever the target. */
	bool optional; /* It is left out, with a warning, if the kernel keeps it from perf. */
	bool weighted; /* A hit adds more than one to its counter. */
	enum evsel_wakeup wakeup;
};

/* All zeros is the empty one. */
struct evlist_config {
	struct evsel *events; /* It owns what they point to. */
	size_t count;
	struct cpuset cpus;    /* The events that are not unscoped are opened on these. */
	size_t ring_bytes;     /* On each CPU. With 0, hits are only counted. */
	size_t ring_min_bytes; /* Where records are large: what a default ring can shrink to. */
	bool ring_is_default;  /* The user did not choose the size, so any other would do. */
	bool is_unhurried;     /* Its samples come steadily, and can wait for a larger batch. */
	bool is_sideband;      /* Its records are delivered ahead of samples: see drain.h. */

	/* Its events are counters, which give no samples. With a ring, they are split by task. */
	bool has_counters;
	bool with_tasks, with_cgroups; /* What must be known of such a task. */
};

/* Gives the event's attributes for one of its PMUs, or for 0 if it has none, if that has the CPU.
 */
bool evsel_attr_on(const struct evsel *event, size_t pmu, int cpu, struct perf_event_attr *ret);

/* Appends a copy of event, or returns -ENOMEM. */
int evlist_config_add(struct evlist_config *config, const struct evsel *event);
void evlist_config_clear(struct evlist_config *config);

/* Whether an evlist that was opened from one can serve for the other. */
bool evlist_config_equal(const struct evlist_config *a, const struct evlist_config *b);
