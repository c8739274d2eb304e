/*
 * A wake-up by SIGIO, which needs no second event and so runs no filter twice.
 *
 * While an event has O_ASYNC, the kernel sends the signal for each of its samples. That costs the
 * traced process an interrupt each time, so the flag is set only while the ring is quiet. An event
 * that this interrupt could itself hit would never let it end, and has a wakeup_event.h instead.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/list.h"
#include "perf/ring.h"

/* The signal does not say which rings it is for, so this looks at all that are armed. */
struct signal_watch {
	int fd;
	struct event *readable;
	struct list armed;
};

/* The events of one ring that send the signal. All zeros is one with no events. */
struct wakeup_signal {
	int *fds; /* It owns the array, but not the descriptors. */
	size_t count;
	const struct ring *ring;
	void (*woken)(struct wakeup_signal *wakeup);

	bool is_armed;
	struct list link;
	uint64_t head; /* of the ring, when it was last looked at */
	size_t taken;  /* signals since it was armed */
};

/* Blocks SIGIO in this thread; all others must have done so. Clear it whatever the result. */
int signal_watch_init(struct signal_watch *watch, struct event_base *base);
void signal_watch_clear(struct signal_watch *watch);

/* Worker. */
int wakeup_signal_add(struct wakeup_signal *wakeup, int fd);

/*
 * Loop. The next sample past head calls `woken`, and a burst of samples disarms it. Returns false
 * if the kernel has no memory for that.
 */
bool wakeup_signal_arm(struct wakeup_signal *wakeup, struct signal_watch *watch, uint64_t head);
void wakeup_signal_disarm(struct wakeup_signal *wakeup);
