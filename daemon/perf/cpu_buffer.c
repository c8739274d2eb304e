/* Draining a lane: records to the feed's handler, exact losses, and going back to sleep. */
#include "perf/cpu_buffer.h"

#include <stdlib.h>

#include "base/loop.h"

/* This many samples in one pass is a flood. */
#define FLOOD_SAMPLES 256
/* While passes come anyway, looking at a ring for this long costs less than one ring of its bell.
 */
#define LINGER_NS NS_PER_S

static struct lane *lane_of(struct merge_source *source)
{
	return CONTAINER_OF(source, struct lane, ring.source);
}

static void report(struct lane *lane, enum feed_loss_cause cause, uint64_t count, uint64_t until_ns)
{
	struct feed *feed = lane->feed;

	if (feed->handler->loss)
		feed->handler->loss(feed->userdata, &(struct feed_loss){ cause, count, until_ns });
}

/* Each source of losses gives a total that is right or too low, so the highest one counts. */
static void report_total(struct lane *lane, uint64_t total, uint64_t until_ns)
{
	if (total <= lane->lost_reported)
		return;

	uint64_t count = total - lane->lost_reported;

	lane->lost_reported = total;
	report(lane, lane->was_throttled ? FEED_THROTTLED : FEED_RING_FULL, count, until_ns);
}

struct tap_counts lane_read(const struct lane *lane)
{
	struct tap_counts sum = { 0 }, counts;

	for (size_t i = 0; i < lane->tap_count; i++) {
		tap_read(lane->taps[i].fd, &counts);
		sum.hits += counts.hits;
		sum.lost += counts.lost;
	}
	return sum;
}

/* Right once every hit counted at hits_ns has been delivered; later samples only lower it. */
static void report_missing_samples(struct lane *lane)
{
	if (lane->feed->hits_are_samples && lane->hits > lane->samples)
		report_total(lane, lane->hits - lane->samples, lane->hits_ns);
	lane->hits_ns = 0;
	lane->was_throttled = lane->feed->throttled;
}

void lane_report_losses(struct lane *lane, bool stopped)
{
	struct tap_counts counts = lane_read(lane);
	uint64_t now_ns = clock_mono_ns();

	lane->may_have_lost = false;
	if (tap_counts_losses()) {
		report_total(lane, counts.lost, now_ns);
		lane->was_throttled = lane->feed->throttled;
		return;
	}
	lane->hits = counts.hits;
	lane->hits_ns = now_ns;
	if (stopped) {
		report_missing_samples(lane);
	} else {
		report(lane, FEED_RING_FULL, 0,
		       now_ns); /* the count follows, but pairs must know now */
		pump_wake(lane->feed->pump, &lane->ring);
	}
}

static int compare_id(const void *id, const void *tap)
{
	uint64_t a = *(const uint64_t *)id, b = ((const struct lane_tap *)tap)->id;

	return (a > b) - (a < b);
}

static inline struct lane_tap *find_tap(struct lane *lane, uint64_t id)
{
	if (UNLIKELY(!lane->last_tap || lane->last_tap->id != id))
		lane->last_tap =
			bsearch(&id, lane->taps, lane->tap_count, sizeof(*lane->taps), compare_id);
	return lane->last_tap;
}

/*
 * While two feeds overlap, the kernel writes a hit to the newer event first. So the newer one takes
 * over at its first sample, and no hit is missed or repeated. A cut at a fixed time would miss
 * some, since the two copies of a hit have different stamps.
 */
static bool deliver_sample(struct lane *lane, const struct perf_event_header *record)
{
	struct feed *feed = lane->feed;
	struct lane_tap *tap = find_tap(lane, ((const uint64_t *)record)[1]);
	uint64_t wait_after_ns = feed->running ? *lane->ring.wait_after_ns : PUMP_NEVER;
	struct sample sample;

	sample.raw_size = 0;
	sample.raw = sample.frames = sample.user_stack = NULL;
	sample.frame_count = sample.cgroup_id = sample.user_stack_size = 0;
	if (UNLIKELY(!tap || !sample_parse(record, tap->sample_type, &sample))) {
		report(lane, FEED_UNDECODABLE, 1, lane->ring.source.scanned_ns);
	} else if (LIKELY(!tap->replaced && feed->handler->sample)) {
		if (UNLIKELY(tap->replaces)) {
			tap->replaces->replaced = true;
			tap->replaces = NULL;
		}
		sample.cpu = lane->cpu;
		sample.event = tap->event;
		sample.has_room = wait_after_ns != PUMP_NEVER;
		sample.may_wait = sample.time_ns > wait_after_ns;
		if (!feed->handler->sample(feed->userdata, &sample))
			return false;
	}
	lane->samples++;
	return true;
}

static bool deliver(struct merge_source *source, const struct perf_event_header *record)
{
	struct lane *lane = lane_of(source);
	const uint64_t *words = (const uint64_t *)record;

	if (LIKELY(record->type == PERF_RECORD_SAMPLE))
		return deliver_sample(lane, record);

	uint64_t time_ns = words[(record->size - SAMPLE_TRAILER_TIME_FROM_END) / 8];

	if (record->type == PERF_RECORD_LOST) {
		lane->lost_in_records += words[2];
		report_total(lane, lane->lost_in_records, time_ns);
		lane->was_throttled = lane->feed->throttled;
	} else if (lane->feed->handler->record) {
		lane->feed->handler->record(lane->feed->userdata, record, time_ns);
	}
	return true;
}

/* The kernel tells of a loss only with the next record, which may never come. */
static void drained(struct merge_source *source)
{
	struct lane *lane = lane_of(source);

	if (!lane->may_have_lost)
		return;
	if (ring_head(&source->ring) == source->head)
		lane_report_losses(lane, false);
	else if (!tap_counts_losses() || lane_read(lane).lost > lane->lost_reported)
		/* The count comes with the next pass, but pairs must know before other rings go on.
		 */
		report(lane, FEED_RING_FULL, 0, clock_mono_ns());
}

static void corrupt(struct merge_source *source)
{
	report(lane_of(source), FEED_UNDECODABLE, 1, clock_mono_ns());
}

static bool crowded_since(const struct lane *lane, uint64_t tail)
{
	const struct ring *ring = &lane->ring.source.ring;

	return ring_head(ring) - tail + lane->feed->record_max_bytes > ring->size;
}

bool lane_is_crowded(const struct lane *lane)
{
	return crowded_since(lane, ring_tail(&lane->ring.source.ring));
}

static bool begin_pass(struct pump_ring *ring)
{
	struct lane *lane = lane_of(&ring->source);

	lane->samples_before_pass = lane->samples;
	if (!merge_source_refresh(&ring->source)) {
		drained(&ring->source);
		return false;
	}
	lane->armed_ns = 0;
	lane->may_have_lost |= lane_is_crowded(lane);
	return true;
}

/* A hit in progress may just miss the bell, so the ring is looked at once more after arming. */
static enum pump_need fall_asleep(struct lane *lane, uint64_t limit_ns)
{
	if (lane->armed_ns)
		return limit_ns > lane->armed_ns ? PUMP_ASLEEP : PUMP_POLL;
	bell_arm(&lane->bell);
	bell_set_enabled(&lane->bell, true);
	lane->armed_ns = clock_mono_ns();
	return ring_head(&lane->ring.source.ring) == lane->ring.source.head ? PUMP_POLL : PUMP_BUSY;
}

static enum pump_need end_pass(struct pump_ring *ring, uint64_t limit_ns)
{
	struct merge_source *source = &ring->source;
	struct lane *lane = lane_of(source);
	struct feed *feed = lane->feed;
	uint64_t tail = ring_tail(&source->ring);

	if (lane->samples != lane->samples_before_pass)
		lane->active_ns = limit_ns;

	/* The ring was at its fullest just before the release. */
	merge_source_release(source);
	if (ring_tail(&source->ring) != tail)
		lane->may_have_lost |= crowded_since(lane, tail);

	if (lane->hits_ns && limit_ns > lane->hits_ns && !source->count)
		report_missing_samples(lane);
	if (feed->passive)
		return PUMP_PASSIVE;
	if (feed->held)
		return PUMP_BUSY;
	if (feed->throttled || lane->samples - lane->samples_before_pass >= FLOOD_SAMPLES)
		bell_set_enabled(&lane->bell, false);
	if (source->count || lane->may_have_lost || lane->hits_ns)
		return PUMP_BUSY;
	if (feed->throttled || !feed->running)
		return ring_head(&source->ring) == source->head ? PUMP_ASLEEP : PUMP_BUSY;
	if (limit_ns < lane->active_ns + LINGER_NS && pump_is_ticking(feed->pump))
		return PUMP_BUSY;
	return lane->bell.count ? fall_asleep(lane, limit_ns) : PUMP_POLL;
}

void lane_drain(struct lane *lane)
{
	struct merge_source *source = &lane->ring.source;
	struct merge *merge = begin_pass(&lane->ring) ? merge_new() : NULL;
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
	struct lane *lane = userdata;

	pump_hurry(lane->feed->pump, &lane->ring);
}

static void on_bell(int fd, short what, void *userdata)
{
	struct lane *lane = userdata;

	if (lane->feed->handler->rung) {
		lane->feed->handler->rung(lane->feed->userdata);
		return;
	}
	lane->armed_ns = 0;
	pump_wake(lane->feed->pump, &lane->ring);
}

static struct event *watch(struct lane *lane, int fd, event_callback_fn callback)
{
	struct event *event =
		event_new(pump_base(lane->feed->pump), fd, EV_READ | EV_PERSIST, callback, lane);

	if (event && event_add(event, NULL) < 0) {
		event_free(event);
		return NULL;
	}
	return event;
}

int lane_attach(struct lane *lane)
{
	static const struct merge_ops ops = { deliver, drained, corrupt };

	lane->ring.source.ops = &ops;
	lane->ring.begin = begin_pass;
	lane->ring.end = end_pass;
	if (pump_add(lane->feed->pump, &lane->ring) < 0)
		return -ENOMEM;
	lane->filling = watch(lane, lane->ring_fd, on_filling);
	if (lane->bell.count)
		lane->bell.rung = watch(lane, lane->bell.ring_fd, on_bell);
	if (!lane->filling || (lane->bell.count && !lane->bell.rung)) {
		lane_detach(lane);
		return -ENOMEM;
	}
	return 0;
}

void lane_detach(struct lane *lane)
{
	loop_event_free(lane->filling);
	loop_event_free(lane->bell.rung);
	lane->filling = lane->bell.rung = NULL;
	pump_remove(lane->feed->pump, &lane->ring);
}
