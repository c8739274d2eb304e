/* The member "counters" of a summary or of a group: estimates, and the ratios between them. */
#pragma once

#include "ctl/base/value.h"

/* A counter's count, scaled up if it has shared the PMU. `totals` has that for each interval. */
long double counter_count(json_object *counter);
bool counter_is_estimate(json_object *counter);

struct counter_ratio {
	bool is_ipc;      /* instructions per cycle; or else misses per access */
	bool is_known;    /* Both parts have run, and the divisor is not 0. */
	bool is_estimate; /* A part is. */
	double value;     /* In `totals`, it is that of the latest interval. */
};

/* Returns whether the counter of that name is the upper part of a ratio whose other part is there.
 */
bool counter_find_ratio(json_object *counters, const char *name, struct counter_ratio *ret);
