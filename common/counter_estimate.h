/* What a counter that had the PMU for only a part of its time would have counted in all of it. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* The two times are read a moment apart, so a difference below half a percent means nothing. */
static inline bool counter_is_shared(double enabled_ns, double running_ns)
{
	return fabs(enabled_ns - running_ns) * 200 > enabled_ns;
}

/* It is 0 for a counter that never ran, though nothing is known of that one. */
static inline long double counter_estimate(long double count, double enabled_ns, double running_ns)
{
	if (!counter_is_shared(enabled_ns, running_ns))
		return count;
	return running_ns > 0 ? count * enabled_ns / running_ns : 0;
}
