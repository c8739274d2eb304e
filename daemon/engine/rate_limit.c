#include "engine/rate_limit.h"

#include "base/clock.h"

/* So that a loss is reported well within a second. */
#define REPORT_NS (500 * NS_PER_MS)

static void on_timer(struct stream_timer *timer)
{
	struct rate_limit *limit = CONTAINER_OF(timer, struct rate_limit, timer);

	if (timer->at_ns < limit->window_end_ns && limit->used >= limit->max_rate) {
		evlist_report_losses(limit->evlist);
		evlist_set_timer(limit->evlist, timer, limit->window_end_ns);
	} else {
		evlist_pause_rings(limit->evlist, false);
	}
}

void rate_limit_start(struct rate_limit *limit, uint64_t max_rate, struct evlist *evlist)
{
	limit->max_rate = max_rate;
	limit->evlist = evlist;
	stream_timer_init(&limit->timer, on_timer);
}

void rate_limit_stop(struct rate_limit *limit)
{
	stream_timer_cancel(&limit->timer);
	evlist_pause_rings(limit->evlist, false);
}

bool rate_limit_check(struct rate_limit *limit, uint64_t time_ns)
{
	if (time_ns >= limit->window_end_ns) {
		limit->window_end_ns = time_ns + NS_PER_S;
		limit->used = 0;
	}
	if (limit->used < limit->max_rate)
		return true;
	evlist_pause_rings(limit->evlist, true);
	if (!stream_timer_is_set(&limit->timer))
		evlist_set_timer(limit->evlist, &limit->timer,
				 MIN(limit->window_end_ns, time_ns + REPORT_NS));
	return false;
}
