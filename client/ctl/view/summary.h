/* Summaries and their histograms, for people. */
#pragma once

#include "ctl/base/value.h"
#include "ctl/view/format.h"

/* Writes a summary's totals and, below them, its groups and bars. Ends without a newline. */
void summary_print(FILE *out, json_object *summary, const char *host, size_t width);

/* How many events each counted one stands for: N under `sample_every = N`, and otherwise 1. */
uint64_t summary_weight(json_object *summary);

/* Puts the busiest group first, and returns the groups. */
json_object *summary_sort_groups(json_object *summary);

/* The stack in a group's key, or NULL. */
json_object *summary_group_stack(json_object *group);

/* A group under `by = stack`, with those members of an event that its key gives. Put it after use.
 */
json_object *summary_group_as_event(json_object *summary, json_object *group);

/* A group's key as "comm=nginx dev=8:0", without any stack, in memory that the caller frees. */
char *summary_group_name(json_object *group);

/* A value of the field that the summary's "sum" or "histogram" names, in that field's unit. */
struct formatted summary_amount(json_object *summary, const char *member, double value);

/*
 * Bars merge the daemon's fine buckets into powers of two. Bucket 0 holds values up to
 * zero, and bucket k holds those up to 2^k - 1.
 */
#define LOG2_BUCKETS 65
void summary_add_log2_buckets(json_object *histogram, uint64_t weight,
			      uint64_t counts[LOG2_BUCKETS]);
