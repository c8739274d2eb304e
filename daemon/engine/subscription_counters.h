/* The path of counters from an evlist into a summary. It runs on the loop. */
#pragma once

#include "engine/subscription.h"

extern const struct evlist_handler subscription_counter_handler;

/* Whether each of its `by` names is the same for all the tasks of a cgroup on one CPU. */
bool subscription_splits_only_by_cgroup(const struct subscription *sub);

/* Whether it has a `by` name that takes a sample at each switch. */
bool subscription_splits_by_task(const struct subscription *sub);

/* Adds all that has been counted since the last call to the summary, which must be published next.
 */
void subscription_read_counters(struct subscription *sub);
