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

/* Sets a timer. With no delay, it fires in the loop's next turn, after the descriptors have had theirs. */
static inline void loop_timer_set(struct event *timer, uint64_t delay_ns)
{
	struct timeval delay = clock_timeval(delay_ns);

	evtimer_add(timer, &delay);
}
