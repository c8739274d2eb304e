#include "perf/wakeup_event.h"

#include <stdlib.h>
#include <unistd.h>

#include "perf/perf_fd.h"

/* A 16-byte sample, the 24-byte record of earlier losses that precedes it, and a spare word. */
#define ROOM_BYTES 48

void wakeup_event_adapt(struct perf_event_attr *attr)
{
	/* Without the period, a weighted hit would be written hundreds of times. */
	attr->sample_type = PERF_SAMPLE_PERIOD;
	attr->sample_period = 1;
	attr->sample_id_all = 0;
	attr->wakeup_events = 1;
}

int wakeup_event_open(struct wakeup_event *wakeup, int cpu)
{
	wakeup->ring_fd = perf_fd_open_dummy(cpu, 0);
	if (wakeup->ring_fd < 0)
		return wakeup->ring_fd;

	int r = ring_map(&wakeup->ring, wakeup->ring_fd, sysconf(_SC_PAGESIZE));
	if (r == 0)
		wakeup_event_arm(wakeup);
	return r;
}

int wakeup_event_add(struct wakeup_event *wakeup, int fd)
{
	int *fds = reallocarray(wakeup->fds, wakeup->count + 1, sizeof(*fds));

	if (!fds) {
		close(fd);
		return -ENOMEM;
	}
	wakeup->fds = fds;
	fds[wakeup->count++] = fd;
	return perf_fd_set_output(fd, wakeup->ring_fd);
}

void wakeup_event_arm(struct wakeup_event *wakeup)
{
	if (wakeup->ring.control)
		ring_release(&wakeup->ring,
			     ring_head(&wakeup->ring) - wakeup->ring.size + ROOM_BYTES);
}

void wakeup_event_set_enabled(struct wakeup_event *wakeup, bool enabled)
{
	for (size_t i = 0; i < wakeup->count && enabled != wakeup->enabled; i++)
		perf_fd_set_enabled(wakeup->fds[i], enabled);
	wakeup->enabled = enabled;
}
