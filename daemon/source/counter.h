/*
 * What one of perf's names for a counter or a breakpoint stands for. Nothing here opens an event,
 * so a name that resolves may still be one that this machine's PMU refuses.
 */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "perf/evlist_config.h"

#define COUNTER_NAME_MAX 200
#define COUNTER_UNIT_MAX 32
#define GENERIC_NAMES_MAX 64

enum counter_class {
	COUNTER_SOFTWARE,   /* The kernel counts its hits one by one. */
	COUNTER_BREAKPOINT, /* So it does here. */
	COUNTER_CLOCK,      /* It counts nanoseconds. */
	COUNTER_GENERIC,    /* A hardware event, a cache event or a raw code. */
	COUNTER_PMU,        /* PMU/TERMS/ */
};

/* All zeros can be cleared. */
struct counter {
	enum counter_class class;
	struct perf_event_attr attr;
	struct evsel_pmu *pmus; /* See struct evsel. */
	size_t pmu_count;
	bool is_core;     /* It takes one of the processor's own counters. */
	bool is_uncore;   /* Its PMU has a cpumask: it counts for a socket, and for no task. */
	bool has_address; /* Its samples have a data address. */
	double scale;     /* A count times this is in `unit`. It is 0 if sysfs gives none. */
	char unit[COUNTER_UNIT_MAX + 1];
};

/* Where the kernel describes itself. */
struct counter_paths {
	const char *pmus, *kallsyms;
};

#define COUNTER_PATHS (&(struct counter_paths){ "/sys/bus/event_source/devices", "/proc/kallsyms" })

/* Whether the name has the form of a counter's, and if so its class. It reads no file. */
bool counter_classify(const char *name, enum counter_class *ret);

/*
 * Returns -ENOENT if this machine lacks the PMU, the alias or the symbol. counter_clear() follows,
 * whatever the result.
 */
int counter_resolve(const char *name, const struct counter_paths *paths, struct counter *ret,
		    struct error *err);
void counter_clear(struct counter *counter);

/* Appends the names that every machine has a meaning for, without their other spellings. */
int counter_list_generic(struct strv *names);
