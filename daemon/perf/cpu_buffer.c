/* Draining a CPU buffer: records to the evlist's handler, exact losses, and going back to sleep. */
#include "perf/cpu_buffer.h"

#include <stdlib.h>

#include "base/loop.h"
#include "base/table.h"
#include "perf/cpu_counters.h"

/* This many samples in one pass is a flood. */
#define FLOOD_SAMPLES 256
/* While passes come anyway, polling a ring for this long costs less than one wake-up. */
#define LINGER_NS NS_PER_S
#define SECOND_COPY_MAX_NS NS_PER_MS

static struct cpu_buffer *buffer_of(struct merge_source *source)
{
	return CONTAINER_OF(source, struct cpu_buffer, ring.source);
}

static void report(struct cpu_buffer *buffer, enum evlist_loss_cause cause, uint64_t count,
		   uint64_t until_ns)
{
	struct evlist *evlist = buffer->evlist;

	if (evlist->handler->loss)
		evlist->handler->loss(evlist->userdata,
				      &(struct evlist_loss){ cause, count, until_ns });
}

/* LOST records and counters each give a total that is right or too low, so the highest counts. */
static void report_total(struct cpu_buffer *buffer, uint64_t total, uint64_t until_ns)
{
	if (total <= buffer->lost_reported)
		return;

	uint64_t count = total - buffer->lost_reported;

	buffer->lost_reported = total;
	report(buffer, buffer->was_paused ? EVLIST_PAUSED : EVLIST_RING_FULL, count, until_ns);
}

struct perf_fd_counts cpu_buffer_read(const struct cpu_buffer *buffer)
{
	struct perf_fd_counts sum = { 0 }, counts;

	for (size_t i = 0; i < buffer->event_count; i++) {
		perf_fd_read(buffer->events[i].fd, &counts);
		sum.hits += counts.hits;
		sum.lost += counts.lost;
	}
	return sum;
}

/* This is right once every hit counted at hits_ns is delivered. Later samples only lower it. */
static void report_missing_samples(struct cpu_buffer *buffer)
{
	if (buffer->evlist->hits_are_samples && buffer->hits > buffer->samples)
		report_total(buffer, buffer->hits - buffer->samples, buffer->hits_ns);
	buffer->hits_ns = 0;
	buffer->was_paused = buffer->evlist->paused;
}

void cpu_buffer_report_losses(struct cpu_buffer *buffer, bool stopped)
{
	struct perf_fd_counts counts = cpu_buffer_read(buffer);
	uint64_t now_ns = clock_mono_ns();

	buffer->may_have_lost = false;
	if (perf_fd_counts_losses()) {
		report_total(buffer, counts.lost, now_ns);
		buffer->was_paused = buffer->evlist->paused;
		return;
	}
	buffer->hits = counts.hits;
	buffer->hits_ns = now_ns;
	if (stopped) {
		report_missing_samples(buffer);
	} else {
		/* The count follows later, but pairs must know of the loss now. */
		report(buffer, EVLIST_RING_FULL, 0, now_ns);
		drain_wake(buffer->evlist->drain, &buffer->ring);
	}
}

static int compare_id(const void *id, const void *event)
{
	uint64_t a = *(const uint64_t *)id, b = ((const struct cpu_event *)event)->id;

	return (a > b) - (a < b);
}

/*
 * Newer kernels, such as 6.12, prepare one sample for all who watch a software event, with the id
 * of the newest of them. It can still be placed if the evlist has just one such event.
 */
static struct cpu_event *find_software_event(struct cpu_buffer *buffer)
{
	struct cpu_event *found = NULL;

	for (struct cpu_event *event = buffer->events; event < buffer->events + buffer->event_count;
	     event++) {
		if (event->type != PERF_TYPE_SOFTWARE || event->config == PERF_COUNT_SW_DUMMY ||
		    event->config == PERF_COUNT_SW_CPU_CLOCK ||
		    event->config == PERF_COUNT_SW_TASK_CLOCK)
			continue;
		if (found && found->index != event->index)
			return NULL;
		found = event;
	}
	return found;
}

static inline struct cpu_event *find_event(struct cpu_buffer *buffer, uint64_t id)
{
	if (UNLIKELY(!buffer->last_event || buffer->last_event->id != id))
		buffer->last_event = bsearch(&id, buffer->events, buffer->event_count,
					     sizeof(*buffer->events), compare_id);
	return LIKELY(buffer->last_event) ? buffer->last_event : find_software_event(buffer);
}

/*
 * The copy of a hit for the task that it is about follows the copy for the task that caused it, and
 * differs only in the inherited event that took it. A real repeat is taken by the same event.
 */
static bool is_second_copy(struct cpu_buffer *buffer, const struct cpu_event *event,
			   const struct perf_event_header *record, const struct sample *sample)
{
	struct last_hit *last = &buffer->last_hits[event->is_end];
	struct last_hit hit = { table_hash(sample->raw, sample->raw_size),
				((const uint64_t *)record)[SAMPLE_STREAM_ID_WORD],
				sample->time_ns };
	bool is_copy = hit.hash == last->hash && hit.stream_id != last->stream_id &&
		       hit.time_ns - last->time_ns < SECOND_COPY_MAX_NS;

	*last = is_copy ? (struct last_hit){ 0 } : hit;
	return is_copy;
}

/*
 * While two evlists overlap, the kernel writes a hit to the newer event first. So the newer one
 * takes over at its first sample, and no hit is missed or repeated. A cut at a fixed time would
 * miss some, since the two copies of a hit have different stamps.
 */
static bool deliver_sample(struct cpu_buffer *buffer, const struct perf_event_header *record)
{
	struct evlist *evlist = buffer->evlist;
	struct cpu_event *event = find_event(buffer, ((const uint64_t *)record)[1]);

	struct sample sample;

	sample.raw_size = 0;
	sample.raw = sample.frames = sample.user_stack = NULL;
	sample.frame_count = sample.cgroup_id = sample.user_stack_size = 0;
	if (UNLIKELY(!event || !sample_parse(record, event->sample_type, &sample))) {
		report(buffer, EVLIST_UNDECODABLE, 1, buffer->ring.source.scanned_ns);
	} else if (UNLIKELY(event->surplus_samples)) {
		event->surplus_samples--;
	} else if (LIKELY(!event->replaced && evlist->handler->sample) &&
		   (LIKELY(!(event->sample_type & PERF_SAMPLE_STREAM_ID)) ||
		    !is_second_copy(buffer, event, record, &sample))) {
		if (UNLIKELY(event->replaces)) {
			event->replaces->replaced = true;
			event->replaces = NULL;
		}
		sample.cpu = buffer->cpu;
		sample.event = event->index;
		if (!evlist->handler->sample(evlist->userdata, &sample))
			return false;
	}
	buffer->samples++;
	return true;
}

static bool deliver(struct merge_source *source, const struct perf_event_header *record)
{
	struct cpu_buffer *buffer = buffer_of(source);
	const uint64_t *words = (const uint64_t *)record;

	if (LIKELY(record->type == PERF_RECORD_SAMPLE))
		return deliver_sample(buffer, record);

	uint64_t time_ns = words[record_time_offset(record) / 8];

	if (record->type == PERF_RECORD_LOST) {
		buffer->lost_in_records += words[2];
		report_total(buffer, buffer->lost_in_records, time_ns);
		buffer->was_paused = buffer->evlist->paused;
	} else if (buffer->evlist->handler->record) {
		buffer->evlist->handler->record(buffer->evlist->userdata, record, time_ns);
	}
	return true;
}

/* The kernel tells of a loss only with the next record, which may never come. */
static void drained(struct merge_source *source)
{
	struct cpu_buffer *buffer = buffer_of(source);

	if (!buffer->may_have_lost)
		return;
	if (ring_head(&source->ring) == source->head)
		cpu_buffer_report_losses(buffer, false);
	else if (!perf_fd_counts_losses() || cpu_buffer_read(buffer).lost > buffer->lost_reported)
		/* The count comes with the next pass, but pairs must know of the loss now. */
		report(buffer, EVLIST_RING_FULL, 0, clock_mono_ns());
}

static void corrupt(struct merge_source *source)
{
	report(buffer_of(source), EVLIST_UNDECODABLE, 1, clock_mono_ns());
}

static bool was_nearly_full(const struct cpu_buffer *buffer, uint64_t tail)
{
	const struct ring *ring = &buffer->ring.source.ring;

	return ring_head(ring) - tail + buffer->evlist->record_max_bytes > ring->size;
}

bool cpu_buffer_is_nearly_full(const struct cpu_buffer *buffer)
{
	return was_nearly_full(buffer, ring_tail(&buffer->ring.source.ring));
}

static bool begin_pass(struct drain_ring *ring)
{
	struct cpu_buffer *buffer = buffer_of(&ring->source);

	buffer->samples_before_pass = buffer->samples;
	if (!merge_source_refresh(&ring->source)) {
		drained(&ring->source);
		return false;
	}
	buffer->armed_ns = 0;
	buffer->may_have_lost |= cpu_buffer_is_nearly_full(buffer);
	return true;
}

/* A hit in progress can miss the wake-up, so the ring is read once more after arming. */
static enum drain_need fall_asleep(struct cpu_buffer *buffer, uint64_t limit_ns)
{
	const struct merge_source *source = &buffer->ring.source;

	if (buffer->armed_ns)
		return limit_ns > buffer->armed_ns ? DRAIN_ASLEEP : DRAIN_POLL;
	if (!wakeup_signal_arm(&buffer->signal, drain_signals(buffer->evlist->drain), source->head))
		return DRAIN_POLL;
	wakeup_event_arm(&buffer->wakeup);
	wakeup_event_set_enabled(&buffer->wakeup, true);
	buffer->armed_ns = clock_mono_ns();
	return ring_head(&source->ring) == source->head ? DRAIN_POLL : DRAIN_BUSY;
}

/* Saves the traced processes the cost of wake-ups, until the ring next falls asleep. */
static void stay_awake(struct cpu_buffer *buffer)
{
	buffer->armed_ns = 0;
	wakeup_event_set_enabled(&buffer->wakeup, false);
	wakeup_signal_disarm(&buffer->signal);
}

static enum drain_need end_pass(struct drain_ring *ring, uint64_t limit_ns)
{
	struct merge_source *source = &ring->source;
	struct cpu_buffer *buffer = buffer_of(source);
	struct evlist *evlist = buffer->evlist;
	uint64_t tail = ring_tail(&source->ring);

	if (buffer->samples != buffer->samples_before_pass)
		buffer->active_ns = limit_ns;

	/* The ring was at its fullest just before the release. */
	merge_source_release(source);
	if (ring_tail(&source->ring) != tail)
		buffer->may_have_lost |= was_nearly_full(buffer, tail);

	if (buffer->hits_ns && limit_ns > buffer->hits_ns && !source->count)
		report_missing_samples(buffer);
	if (evlist->is_sideband)
		return DRAIN_ASLEEP;
	if (evlist->held)
		return DRAIN_BUSY;
	if (evlist->paused || buffer->samples - buffer->samples_before_pass >= FLOOD_SAMPLES)
		stay_awake(buffer);
	if (evlist->is_unhurried && evlist->running && !evlist->paused && !buffer->may_have_lost &&
	    !buffer->hits_ns)
		return DRAIN_POLL_SLOWLY;
	if (source->count || buffer->may_have_lost || buffer->hits_ns)
		return DRAIN_BUSY;
	if (evlist->paused || !evlist->running)
		return ring_head(&source->ring) == source->head ? DRAIN_ASLEEP : DRAIN_BUSY;

	bool was_active = limit_ns < buffer->active_ns + LINGER_NS;

	if (was_active && drain_is_ticking(evlist->drain))
		return DRAIN_BUSY;
	if (!evlist->wakes || (was_active && evlist->lingers && !buffer->signal.is_armed))
		return DRAIN_POLL;
	return fall_asleep(buffer, limit_ns);
}

void cpu_buffer_flush(struct cpu_buffer *buffer)
{
	struct merge_source *source = &buffer->ring.source;
	struct merge *merge = begin_pass(&buffer->ring) ? merge_new() : NULL;
	size_t budget = SIZE_MAX;

	if (merge && merge_reserve(merge, 1) == 0) {
		merge_add(merge, source);
		merge_deliver(merge, UINT64_MAX, &budget);
		merge_source_release(source);
	}
	merge_free(merge);
}

static void on_filling(int fd, short what, void *userdata)
{
	struct cpu_buffer *buffer = userdata;

	drain_hurry(buffer->evlist->drain, &buffer->ring);
}

static void wake(struct cpu_buffer *buffer)
{
	buffer->armed_ns = 0;
	buffer->active_ns = clock_mono_ns();
	drain_wake(buffer->evlist->drain, &buffer->ring);
}

static void on_signal(struct wakeup_signal *signal)
{
	wake(CONTAINER_OF(signal, struct cpu_buffer, signal));
}

static void on_wakeup(int fd, short what, void *userdata)
{
	struct cpu_buffer *buffer = userdata;

	if (buffer->evlist->handler->woken) {
		buffer->evlist->handler->woken(buffer->evlist->userdata);
		return;
	}
	/* While the evlist is held, it is the worker that enables and disables its events. */
	if (buffer->evlist->lingers && !buffer->evlist->held)
		stay_awake(buffer);
	wake(buffer);
}

int cpu_buffer_attach(struct cpu_buffer *buffer)
{
	static const struct merge_ops ops = { deliver, drained, corrupt };
	struct event_base *base = drain_base(buffer->evlist->drain);

	buffer->ring.source.ops = &ops;
	buffer->ring.source.group = &buffer->evlist->group;
	buffer->ring.is_sideband = buffer->evlist->is_sideband || buffer->counters;
	buffer->ring.begin = buffer->counters ? counter_slices_begin : begin_pass;
	buffer->ring.end = buffer->counters ? counter_slices_end : end_pass;
	buffer->signal.ring = &buffer->ring.source.ring;
	buffer->signal.woken = on_signal;
	if (drain_add(buffer->evlist->drain, &buffer->ring) < 0)
		return -ENOMEM;
	buffer->filling = loop_watch(base, buffer->ring_fd, on_filling, buffer);
	if (buffer->wakeup.count)
		buffer->wakeup.readable =
			loop_watch(base, buffer->wakeup.ring_fd, on_wakeup, buffer);
	if (!buffer->filling || (buffer->wakeup.count && !buffer->wakeup.readable)) {
		cpu_buffer_detach(buffer);
		return -ENOMEM;
	}
	return 0;
}

void cpu_buffer_detach(struct cpu_buffer *buffer)
{
	loop_event_free(buffer->filling);
	loop_event_free(buffer->wakeup.readable);
	buffer->filling = buffer->wakeup.readable = NULL;
	wakeup_signal_disarm(&buffer->signal);
	drain_remove(buffer->evlist->drain, &buffer->ring);
}
