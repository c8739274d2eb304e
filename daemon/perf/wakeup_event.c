#include "perf/wakeup_event.h"

#include <stdlib.h>
#include <unistd.h>

#include "perf/perf_fd.h"

/* A 16-byte sample, the 24-byte record of earlier losses that precedes it, and a spare word. */
#define ROOM_BYTES 48

void bell_adapt(struct perf_event_attr *attr)
{
	/* Without the period, a weighted hit would be written hundreds of times. */
	attr->sample_type = PERF_SAMPLE_PERIOD;
	attr->sample_id_all = 0;
	attr->wakeup_events = 1;
}

int bell_open(struct bell *bell, int cpu)
{
	bell->ring_fd = tap_open_dummy(cpu, 0);
	if (bell->ring_fd < 0)
		return bell->ring_fd;

	int r = ring_map(&bell->ring, bell->ring_fd, sysconf(_SC_PAGESIZE));
	if (r == 0)
		bell_arm(bell);
	return r;
}

int bell_add(struct bell *bell, int fd)
{
	int *fds = reallocarray(bell->fds, bell->count + 1, sizeof(*fds));

	if (!fds) {
		close(fd);
		return -ENOMEM;
	}
	bell->fds = fds;
	fds[bell->count++] = fd;
	return tap_set_output(fd, bell->ring_fd);
}

void bell_arm(struct bell *bell)
{
	ring_release(&bell->ring, ring_head(&bell->ring) - bell->ring.size + ROOM_BYTES);
}

void bell_set_enabled(struct bell *bell, bool enabled)
{
	for (size_t i = 0; i < bell->count && enabled != bell->enabled; i++)
		tap_set_enabled(bell->fds[i], enabled);
	bell->enabled = enabled;
}
