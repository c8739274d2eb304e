/* An evlist as the loop uses it. */
#include "perf/evlist.h"

#include "perf/cpu_buffer.h"

int evlist_attach(struct evlist *evlist, struct drain *drain, struct error *err)
{
	evlist->drain = drain;
	evlist->group.waiting_ns = DRAIN_NEVER;
	for (; evlist->ring_bytes && evlist->attached_count < evlist->buffer_count;
	     evlist->attached_count++) {
		if (cpu_buffer_attach(&evlist->buffers[evlist->attached_count]) < 0) {
			evlist_detach(evlist);
			return error_set(err, ENOMEM,
					 "cannot watch a ring: out of memory, or past "
					 "the sysctl fs.epoll.max_user_watches");
		}
	}
	return 0;
}

void evlist_set_handler(struct evlist *evlist, const struct evlist_handler *handler, void *userdata)
{
	evlist->handler = handler;
	evlist->userdata = userdata;
}

void evlist_detach(struct evlist *evlist)
{
	while (evlist->attached_count)
		cpu_buffer_detach(&evlist->buffers[--evlist->attached_count]);
	evlist->drain = NULL;
}

static void wake_buffers(struct evlist *evlist)
{
	for (size_t i = 0; i < evlist->attached_count; i++) {
		evlist->buffers[i].armed_ns = 0;
		drain_wake(evlist->drain, &evlist->buffers[i].ring);
	}
}

static bool same_event(const struct cpu_event *a, const struct cpu_event *b)
{
	return a->type == b->type && a->config == b->config && a->is_end == b->is_end;
}

/* Both usually have their events in one order, so each search starts where the last one ended. */
static void link_events(struct cpu_buffer *buffer, struct cpu_buffer *old)
{
	size_t at = 0;

	for (size_t i = 0; i < buffer->event_count; i++) {
		for (size_t tries = 0; tries < old->event_count && !buffer->events[i].replaces;
		     tries++) {
			if (same_event(&buffer->events[i], &old->events[at]))
				buffer->events[i].replaces = &old->events[at];
			at = (at + 1) % old->event_count;
		}
	}
}

void evlist_hold(struct evlist *evlist, struct evlist *replaces)
{
	/* Losses during a switch cannot be counted exactly, so pausing must not cause any. */
	evlist_pause_rings(evlist, false);
	evlist->held = true;
	wake_buffers(evlist);
	if (!replaces)
		return;
	evlist->overlaps = replaces->overlaps = true;
	EVLIST_EACH_BUFFER(buffer, evlist)
		EVLIST_EACH_BUFFER(old, replaces)
			if (old->cpu == buffer->cpu)
				link_events(buffer, old);
}

void evlist_release(struct evlist *evlist)
{
	EVLIST_EACH_BUFFER(buffer, evlist)
		for (size_t i = 0; i < buffer->event_count; i++)
			buffer->events[i].replaces = NULL;
	evlist->held = evlist->overlaps = false;

	evlist->running = evlist->started;
	wake_buffers(evlist);
}

void evlist_pause_rings(struct evlist *evlist, bool paused)
{
	if (evlist->held || !evlist->ring_bytes || paused == evlist->paused)
		return;
	EVLIST_EACH_BUFFER(buffer, evlist) {
		if (paused && (buffer->may_have_lost || cpu_buffer_is_nearly_full(buffer)))
			cpu_buffer_report_losses(buffer, false);
		perf_fd_pause_ring(buffer->ring_fd, paused);
		/* After unpausing too, the losses up to the next report are still the pause's. */
		buffer->was_paused = true;
	}
	evlist->paused = paused;
	if (!paused)
		evlist_report_losses(evlist);
	wake_buffers(evlist);
}

void evlist_report_losses(struct evlist *evlist)
{
	EVLIST_EACH_BUFFER(buffer, evlist)
		cpu_buffer_report_losses(buffer, false);
}

void evlist_finish(struct evlist *evlist)
{
	evlist->running = false;
	evlist->group.waiting_ns = DRAIN_NEVER;
	for (size_t i = 0; i < evlist->attached_count && !evlist->has_counters; i++) {
		struct cpu_buffer *buffer = &evlist->buffers[i];

		cpu_buffer_flush(buffer);
		if (buffer->may_have_lost || buffer->hits_ns)
			cpu_buffer_report_losses(buffer, true);
	}
}

void evlist_read_counts(struct evlist *evlist, void (*add)(void *userdata, int cpu, uint64_t hits),
			void *userdata)
{
	EVLIST_EACH_BUFFER(buffer, evlist) {
		uint64_t hits = cpu_buffer_read(buffer).hits;

		add(userdata, buffer->cpu, hits - buffer->hits_read);
		buffer->hits_read = hits;
	}
}

/* In an overlap, the samples of both evlists must stay in order, so neither can wait alone. */
bool evlist_may_wait(const struct evlist *evlist)
{
	EVLIST_EACH_BUFFER(buffer, evlist) {
		const struct ring *ring = &buffer->ring.source.ring;

		if (buffer->ring.source.head - ring_tail(ring) > ring->size / 2)
			return false;
	}
	return evlist->running && !evlist->overlaps;
}

uint64_t evlist_waiting_ns(const struct evlist *evlist)
{
	return evlist->group.waiting_ns;
}

void evlist_set_timer(struct evlist *evlist, struct stream_timer *timer, uint64_t at_ns)
{
	timer->group = &evlist->group;
	stream_timer_set(timer, evlist->drain, at_ns);
}

void evlist_arm(struct evlist *evlist)
{
	EVLIST_EACH_BUFFER(buffer, evlist)
		wakeup_event_arm(&buffer->wakeup);
}

const struct cpuset *evlist_cpus(const struct evlist *evlist)
{
	return &evlist->cpus;
}

size_t evlist_ring_bytes(const struct evlist *evlist)
{
	return evlist->ring_bytes;
}
