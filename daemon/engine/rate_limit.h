/*
 * Lets max_rate samples through in each second, counted from the first. For the rest of that second
 * it pauses the evlist's rings, so that the kernel counts the excess and the daemon never sees it.
 */
#pragma once

#include "perf/evlist.h"

struct rate_limit {
	uint64_t max_rate, used, window_end_ns;
	struct evlist *evlist;

	struct stream_timer timer;
};

/* A max_rate of 0 lets everything through. */
void rate_limit_start(struct rate_limit *limit, uint64_t max_rate, struct evlist *evlist);
void rate_limit_stop(struct rate_limit *limit);

bool rate_limit_check(struct rate_limit *limit, uint64_t time_ns);

/* A sample that is put off comes again, so it counts only with rate_limit_take(). */
static inline bool rate_limit_admits(struct rate_limit *limit, uint64_t time_ns)
{
	return !limit->max_rate || rate_limit_check(limit, time_ns);
}

static inline void rate_limit_take(struct rate_limit *limit)
{
	limit->used++;
}
