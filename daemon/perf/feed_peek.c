/* Looking at records before their turn. */
#include "perf/cpu_buffer.h"

struct peek {
	const struct evlist_handler *creds;
	void *userdata;
	bool whole;
};

static void show_sample(struct peek *peek, const struct cpu_buffer *buffer,
			const struct perf_event_header *record)
{
	struct sample sample = { .cpu = buffer->cpu };

	for (size_t i = 0; i < buffer->event_count; i++) {
		const struct cpu_event *event = &buffer->events[i];

		if (event->id == ((const uint64_t *)record)[1] &&
		    sample_parse(record, event->sample_type, &sample)) {
			sample.event = event->event;
			peek->creds->sample(peek->userdata, &sample);
			return;
		}
	}
}

/* Returns the record's size, or 0 if that is impossible. */
static size_t show(struct peek *peek, const struct cpu_buffer *buffer, uint64_t position,
		   uint64_t head)
{
	/* The merge's own spare may hold the record that is being delivered. */
	static uint64_t spare[RING_RECORD_MAX / 8];
	const struct ring *ring = &buffer->ring.source.ring;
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
	else if (record->type == PERF_RECORD_SAMPLE && peek->creds->sample)
		show_sample(peek, buffer, record);
	else if (record->type != PERF_RECORD_SAMPLE && peek->creds->record)
		peek->creds->record(
			peek->userdata, record,
			((const uint64_t *)record)[(size - SAMPLE_TRAILER_TIME_FROM_END) / 8]);
	return size;
}

static void show_cpu_buffer(struct peek *peek, const struct cpu_buffer *buffer)
{
	const struct merge_source *source = &buffer->ring.source;
	uint64_t head = ring_head(&source->ring);
	size_t size = 1;

	for (unsigned i = 0; i < source->count; i++)
		show(peek, buffer, source->window[(source->first + i) % MERGE_WINDOW].position,
		     head);
	for (uint64_t at = source->scanned; at != head && size; at += size)
		size = show(peek, buffer, at, head);
	if (buffer->may_have_lost || cpu_buffer_is_crowded(buffer))
		peek->whole = false;
}

bool evlist_peek(struct drain *drain, const void *owner, const struct evlist_handler *creds,
		 void *userdata)
{
	struct peek peek = { creds, userdata, true };

	LIST_EACH(struct cpu_buffer, buffer, drain_watched(drain), ring.link)
		if (buffer->evlist->userdata == owner)
			show_cpu_buffer(&peek, buffer);
	return peek.whole;
}

void evlist_arm(struct drain *drain, const void *owner)
{
	LIST_EACH(struct cpu_buffer, buffer, drain_watched(drain), ring.link)
		if (buffer->evlist->userdata == owner && buffer->wakeup.count)
			wakeup_event_arm(&buffer->wakeup);
}
