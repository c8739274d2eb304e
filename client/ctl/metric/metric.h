/*
 * The metric model that Prometheus's text and OTLP share: series that add up what they are given.
 * Values are long doubles, which hold any 64-bit integer exactly on the usual machines.
 */
#pragma once

#include <argz.h>
#include <uthash.h>

#include "ctl/base/ctl.h"

enum metric_type {
	METRIC_COUNTER,
	METRIC_SUM, /* like a counter, but it can fall; Prometheus calls it a gauge */
	METRIC_HISTOGRAM,
};

struct metric {
	const char *prometheus_name; /* without "tracepointd_" */
	const char *otlp_name;       /* NULL if OTLP has no use for it */
	enum metric_type type;
	bool is_time; /* it is kept in nanoseconds, and shown in seconds */
	bool is_real; /* it need not be a whole number */
	const char *help;
};

/* Names and values by turns, as an argz(3) vector. All zeros is an empty list. */
struct labels {
	char *argz;
	size_t size;
};

#define LABELS CLEANUP(labels_clear) struct labels

/* Adds a label. What could act on a terminal is spelled out, as \x1b or \u202e. */
void labels_add(struct labels *labels, const char *name, const char *value);

/* Returns a copy with one more label. */
struct labels labels_with(const struct labels *labels, const char *name, const char *value);

bool labels_have(const struct labels *labels, const char *name);
void labels_clear(struct labels *labels);

#define LABEL_VALUE(name) ((name) + strlen(name) + 1)
#define LABELS_EACH(name, labels)                                                                  \
	for (const char *(name) = (labels)->argz; (name);                                          \
	     (name) = argz_next((labels)->argz, (labels)->size, LABEL_VALUE(name)))

/* One of the daemon's buckets. It holds the values above `after`, up to and including `last`. */
struct metric_bucket {
	long double after, last;
	uint64_t count;
};

struct series {
	long double value; /* for a histogram, the sum of its values */
	const struct metric *metric;
	struct labels labels;
	uint64_t start_ns, changed_ns; /* see struct metric_set */
	uint64_t exported_ns;          /* for the exporter's own use */

	/* Only for a histogram. min and max mean nothing while it has no bucket. */
	long double min, max;
	struct metric_bucket *buckets; /* those in use, ascending */
	size_t bucket_count;

	UT_hash_handle hh;
	char key[];
};

/* All zeros is an empty set. */
struct metric_set {
	struct series *series; /* in the order of their first use */
	size_t bytes;          /* about the memory that they take */
	/*
	 * The wall-clock interval that is being added. A new series starts at start_ns, and each
	 * one that is added to gets end_ns as its changed_ns.
	 */
	uint64_t start_ns, end_ns;
};

#define SERIES_EACH(each, set)                                                                     \
	for (struct series * (each) = (set)->series; (each); (each) = (each)->hh.next)

/* Adds to the value of a series, which starts at zero if it is new. */
struct series *metric_set_add(struct metric_set *set, const struct metric *metric,
			      const struct labels *labels, long double value);

void metric_set_add_bucket(struct metric_set *set, struct series *series,
			   struct metric_bucket bucket);

/*
 * Merges a histogram's buckets into ones that double and are the same for every series, the empty
 * ones too. The first and the last have an infinite bound. Returns their number.
 */
#define FIXED_BUCKETS_MAX 34
size_t series_fixed_buckets(const struct series *series,
			    struct metric_bucket ret[FIXED_BUCKETS_MAX]);

/* Forgets the series that were last added to before this time. */
void metric_set_forget(struct metric_set *set, uint64_t before_ns);
void metric_set_clear(struct metric_set *set);
