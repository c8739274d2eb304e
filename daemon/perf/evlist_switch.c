/* Starts, stops and replaces evlists. Thousands of ioctls take a while, so the worker does it. */
#include <time.h>

#include "base/clock.h"
#include "perf/cpu_counters.h"

/* A hit that was under way when the new event started needs this long to reach the old one. */
#define OVERLAP_NS (200 * NS_PER_US)

static void set_cpu_buffer_running(struct cpu_buffer *buffer, bool running)
{
	if (buffer->counters)
		cpu_counters_set_enabled(buffer->counters, running);
	wakeup_event_set_enabled(&buffer->wakeup, running);
	for (size_t i = 0; i < buffer->event_count; i++) {
		struct cpu_event *event = &buffer->events[i];

		if (!running || !event->starts_at_exec)
			perf_fd_set_enabled(event->fd, running);
		event->starts_at_exec &= !running;
	}
}

static void set_running(struct evlist *evlist, bool running)
{
	if (!evlist)
		return;
	if (!running && evlist->has_counters && evlist->ring_bytes) {
		evlist_set_probes(evlist, true);
		nanosleep(&(struct timespec){ .tv_nsec = EVLIST_PROBE_WAIT_NS }, NULL);
	}
	EVLIST_EACH_BUFFER(buffer, evlist)
		set_cpu_buffer_running(buffer, running);
	evlist_set_probes(evlist, false);
	evlist->started = running;
}

/* A number that differs from an earlier one if the evlist may have lost a record in between. */
static uint64_t loss_mark(const struct evlist *evlist)
{
	uint64_t mark = 0;

	EVLIST_EACH_BUFFER(buffer, evlist) {
		if (perf_fd_counts_losses())
			mark += cpu_buffer_read(buffer).lost;
		else if (cpu_buffer_is_nearly_full(buffer))
			return clock_mono_ns();
	}
	return mark;
}

/* A hit that either evlist loses during the overlap may also have been delivered by the other. */
static bool switch_rings(struct evlist *from, struct evlist *to)
{
	uint64_t before = loss_mark(from);

	set_running(to, true);
	nanosleep(&(struct timespec){ .tv_nsec = OVERLAP_NS }, NULL);
	set_running(from, false);
	return loss_mark(from) == before && loss_mark(to) == 0;
}

/* Counters cannot tell hits apart, so the switch is exact only if none came during the overlap. */
static bool switch_counters(struct evlist *from, struct evlist *to)
{
	struct cpu_buffer *next = to->buffers, *end = to->buffers + to->buffer_count;
	bool exact = true;

	EVLIST_EACH_BUFFER(buffer, from) {
		uint64_t before = cpu_buffer_read(buffer).hits;

		for (; next < end && next->cpu <= buffer->cpu; next++)
			set_cpu_buffer_running(next, true);
		set_cpu_buffer_running(buffer, false);
		exact &= cpu_buffer_read(buffer).hits == before;
	}
	for (; next < end; next++)
		set_cpu_buffer_running(next, true);
	from->started = false;
	to->started = true;
	return exact;
}

bool evlist_switch(struct evlist *from, struct evlist *to)
{
	if (from && to && to->overlaps)
		return to->ring_bytes ? switch_rings(from, to) : switch_counters(from, to);
	set_running(from, false);
	set_running(to, true);
	return !from || !to;
}
