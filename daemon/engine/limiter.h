/*
 * Lets max_rate samples through in each second, counted from the first. For the rest of that second
 * it throttles the evlist, so that the kernel counts the excess and the daemon never sees it.
 */
#pragma once

#include "perf/evlist.h"

struct limiter {
	uint64_t max_rate, used, window_end_ns;
	struct evlist *evlist;
	struct drain *drain;
	struct stream_timer timer;
};

/* A max_rate of 0 lets everything through. */
void limiter_init(struct limiter *limiter, uint64_t max_rate, struct drain *drain);
void limiter_start(struct limiter *limiter, struct evlist *evlist);
void limiter_stop(struct limiter *limiter);

bool limiter_check(struct limiter *limiter, uint64_t time_ns);

/* If so, the caller adds one to `used` once it has taken the sample. */
static inline bool limiter_admits(struct limiter *limiter, uint64_t time_ns)
{
	return !limiter->max_rate || limiter_check(limiter, time_ns);
}
