#include "engine/limiter.h"

#include "base/clock.h"

/* So that a loss is reported well within a second. */
#define REPORT_NS (500 * NS_PER_MS)

static void on_alarm(struct alarm *alarm)
{
	struct limiter *limiter = CONTAINER_OF(alarm, struct limiter, alarm);

	if (alarm->at_ns < limiter->window_end_ns && limiter->used >= limiter->max_rate) {
		feed_report_losses(limiter->feed);
		alarm_set(alarm, limiter->pump, limiter->window_end_ns);
	} else {
		feed_throttle(limiter->feed, false);
	}
}

void limiter_init(struct limiter *limiter, uint64_t max_rate, struct pump *pump)
{
	*limiter = (struct limiter){ .max_rate = max_rate, .pump = pump };
	alarm_init(&limiter->alarm, on_alarm);
}

void limiter_start(struct limiter *limiter, struct feed *feed)
{
	limiter->feed = feed;
}

void limiter_stop(struct limiter *limiter)
{
	alarm_cancel(&limiter->alarm);
	if (limiter->feed)
		feed_throttle(limiter->feed, false);
	limiter->feed = NULL;
}

bool limiter_check(struct limiter *limiter, uint64_t time_ns)
{
	if (time_ns >= limiter->window_end_ns) {
		limiter->window_end_ns = time_ns + NS_PER_S;
		limiter->used = 0;
	}
	if (limiter->used < limiter->max_rate)
		return true;
	feed_throttle(limiter->feed, true);
	if (!alarm_is_set(&limiter->alarm))
		alarm_set(&limiter->alarm, limiter->pump,
			  MIN(limiter->window_end_ns, time_ns + REPORT_NS));
	return false;
}
