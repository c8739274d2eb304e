/*
 * A wake-up event, which lets the daemon sleep and still see a lone event at once.
 *
 * Waking the daemon for every record would cost the traced process a microsecond each. So a second
 * copy of each event writes to a ring of its own that wakes on every record, and the daemon leaves
 * that ring room for just one. Arming it is a store to memory; once it has fired, the ring is full
 * and wakes nobody. The copy runs the filter again, so wakeup_signal.h is used where that is safe.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "perf/ring.h"

/* Past this many on a CPU, the second copies cost more than polling does. */
#define WAKEUP_EVENTS_MAX 32

struct wakeup_event {
	int *fds;
	size_t count;
	/* A dummy event owns the ring, since the event of an exited thread polls ready for ever. */
	int ring_fd;
	struct ring ring;
	struct event *readable;
	bool enabled;
};

/* Turns an event's attributes into those of its copy. */
void wakeup_event_adapt(struct perf_event_attr *attr);

/* Opens and maps its ring. On failure, ring_fd may still have to be closed. */
int wakeup_event_open(struct wakeup_event *wakeup, int cpu);

/* Takes fd, whatever the result. */
int wakeup_event_add(struct wakeup_event *wakeup, int fd);

/* It does nothing to one that was never opened. */
void wakeup_event_arm(struct wakeup_event *wakeup);

/* Even with its ring full, the copy runs the filter for each hit, which is worth saving in a flood.
 */
void wakeup_event_set_enabled(struct wakeup_event *wakeup, bool enabled);
