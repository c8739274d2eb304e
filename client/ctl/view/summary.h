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

/* A group under `by = stack` as an event, with what its key gives. The caller releases it. */
json_object *summary_group_as_event(json_object *summary, json_object *group);

/* A group's key as "comm=nginx dev=8:0", without any stack, in memory that the caller frees. */
char *summary_group_name(json_object *group);

/* A value of the field that the summary's "sum" or "histogram" names, in that field's unit. */
struct formatted summary_amount(json_object *summary, const char *member, double value);
