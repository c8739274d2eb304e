/* Which metrics a summary gives, and with which labels. */
#pragma once

#include "ctl/base/value.h"
#include "ctl/metric/metric.h"

/* Every metric that summary_metrics_add() uses. The list ends with one that has no name. */
extern const struct metric summary_metrics[];

/* Adds a `summary` record, or a subscription's member in the result of `totals`. */
void summary_metrics_add(struct metric_set *set, const char *sub, json_object *summary);
