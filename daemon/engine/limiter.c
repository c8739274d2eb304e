#include "engine/limiter.h"

#include "base/clock.h"

/* So that a loss is reported well within a second. */
#define REPORT_NS (500 * NS_PER_MS)

static void on_timer(struct stream_timer *timer)
{
	struct limiter *limiter = CONTAINER_OF(timer, struct limiter, timer);

	if (timer->at_ns < limiter->window_end_ns && limiter->used >= limiter->max_rate) {
		evlist_report_losses(limiter->evlist);
		stream_timer_set(timer, limiter->drain, limiter->window_end_ns);
	} else {
		evlist_throttle(limiter->evlist, false);
	}
}

void limiter_init(struct limiter *limiter, uint64_t max_rate, struct drain *drain)
{
	*limiter = (struct limiter){ .max_rate = max_rate, .drain = drain };
	stream_timer_init(&limiter->timer, on_timer);
}

void limiter_start(struct limiter *limiter, struct evlist *evlist)
{
	limiter->evlist = evlist;
}

void limiter_stop(struct limiter *limiter)
{
	stream_timer_cancel(&limiter->timer);
	if (limiter->evlist)
		evlist_throttle(limiter->evlist, false);
	limiter->evlist = NULL;
}

bool limiter_check(struct limiter *limiter, uint64_t time_ns)
{
	if (time_ns >= limiter->window_end_ns) {
		limiter->window_end_ns = time_ns + NS_PER_S;
		limiter->used = 0;
	}
	if (limiter->used < limiter->max_rate)
		return true;
	evlist_throttle(limiter->evlist, true);
	if (!stream_timer_is_set(&limiter->timer))
		stream_timer_set(&limiter->timer, limiter->drain,
				 MIN(limiter->window_end_ns, time_ns + REPORT_NS));
	return false;
}
