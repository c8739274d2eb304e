/* Looking at records before their turn. */
#include "perf/cpu_buffer.h"

struct peek {
	const struct feed_handler *viewer;
	void *userdata;
	bool whole;
};

static void show_sample(struct peek *peek, const struct lane *lane,
			const struct perf_event_header *record)
{
	struct sample sample = { .cpu = lane->cpu };

	for (size_t i = 0; i < lane->tap_count; i++) {
		const struct lane_tap *tap = &lane->taps[i];

		if (tap->id == ((const uint64_t *)record)[1] &&
		    sample_parse(record, tap->sample_type, &sample)) {
			sample.event = tap->event;
			peek->viewer->sample(peek->userdata, &sample);
			return;
		}
	}
}

/* Returns the record's size, or 0 if that is impossible. */
static size_t show(struct peek *peek, const struct lane *lane, uint64_t position, uint64_t head)
{
	/* The merge's own spare may hold the record that is being delivered. */
	static uint64_t spare[RING_RECORD_MAX / 8];
	const struct ring *ring = &lane->ring.source.ring;
	const struct perf_event_header *record = ring_word(ring, position);
	size_t size = record->size;

	if (size < sizeof(*record) + SAMPLE_TRAILER_BYTES || size % 8 ||
	    size > MIN(head - position, ring->size)) {
		peek->whole = false;
		return 0;
	}
	record = ring_record(ring, position, size, spare);
	if (record->type == PERF_RECORD_LOST)
		peek->whole = false;
	else if (record->type == PERF_RECORD_SAMPLE && peek->viewer->sample)
		show_sample(peek, lane, record);
	else if (record->type != PERF_RECORD_SAMPLE && peek->viewer->record)
		peek->viewer->record(
			peek->userdata, record,
			((const uint64_t *)record)[(size - SAMPLE_TRAILER_TIME_FROM_END) / 8]);
	return size;
}

static void show_lane(struct peek *peek, const struct lane *lane)
{
	const struct merge_source *source = &lane->ring.source;
	uint64_t head = ring_head(&source->ring);
	size_t size = 1;

	for (unsigned i = 0; i < source->count; i++)
		show(peek, lane, source->window[(source->first + i) % MERGE_WINDOW].position, head);
	for (uint64_t at = source->scanned; at != head && size; at += size)
		size = show(peek, lane, at, head);
	if (lane->may_have_lost || lane_is_crowded(lane))
		peek->whole = false;
}

bool feed_peek(struct pump *pump, const void *owner, const struct feed_handler *viewer,
	       void *userdata)
{
	struct peek peek = { viewer, userdata, true };

	LIST_EACH(struct lane, lane, pump_watched(pump), ring.link)
		if (lane->feed->userdata == owner)
			show_lane(&peek, lane);
	return peek.whole;
}

void feed_arm(struct pump *pump, const void *owner)
{
	LIST_EACH(struct lane, lane, pump_watched(pump), ring.link)
		if (lane->feed->userdata == owner && lane->bell.count)
			bell_arm(&lane->bell);
}
