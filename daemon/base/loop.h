/* Small things that libevent leaves to its users. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"

/* event_free() that accepts NULL. */
static inline void loop_event_free(struct event *event)
{
	if (event)
		event_free(event);
}

/* Calls back whenever fd is readable. Returns NULL on failure. */
static inline struct event *loop_watch(struct event_base *base, int fd, event_callback_fn callback,
				       void *userdata)
{
	struct event *event = event_new(base, fd, EV_READ | EV_PERSIST, callback, userdata);

	if (event && event_add(event, NULL) < 0) {
		event_free(event);
		return NULL;
	}
	return event;
}

static inline void loop_timer_set(struct event *timer, uint64_t delay_ns)
{
	struct timeval delay = clock_timeval(delay_ns);

	evtimer_add(timer, &delay);
}

/*
 * Fires the timer after the descriptors have next had their turn. One that is due is left alone,
 * since libevent would take it off its queue, and so could put it off for ever.
 */
static inline void loop_timer_soon(struct event *timer)
{
	if (!evtimer_pending(timer, NULL))
		loop_timer_set(timer, 0);
}
