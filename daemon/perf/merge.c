#include "perf/merge.h"

#include <errno.h>
#include <stdlib.h>

#include "perf/sample.h"

#define PREFETCH_BYTES 1024

struct merge_slot {
	uint64_t time_ns;
	struct merge_source *source;
};

struct merge {
	struct merge_slot *heap;
	size_t count, capacity;
	uint64_t spare[RING_RECORD_MAX / 8];
};

static inline struct merge_entry *window_at(struct merge_source *source, unsigned index)
{
	return &source->window[(source->first + index) % MERGE_WINDOW];
}

static inline uint64_t record_time_ns(const struct merge_source *source,
				      struct perf_event_header header)
{
	uint64_t offset;

	if (LIKELY(header.type == PERF_RECORD_SAMPLE))
		offset = SAMPLE_TIME_OFFSET;
	else if (header.type == PERF_RECORD_LOST)
		return source->scanned_ns; /* its own stamp is the end of the loss, not the start */
	else
		offset = header.size - SAMPLE_TRAILER_TIME_FROM_END;
	return *(const uint64_t *)ring_word(&source->ring, source->scanned + offset);
}

static inline void window_fill(struct merge_source *source)
{
	while (source->count < MERGE_WINDOW && source->scanned != source->head) {
		struct perf_event_header header;

		memcpy(&header, ring_word(&source->ring, source->scanned), sizeof(header));
		if (UNLIKELY(header.size < sizeof(header) + SAMPLE_TRAILER_BYTES ||
			     header.size % 8 ||
			     header.size >
				     MIN(source->head - source->scanned, source->ring.size))) {
			source->scanned = source->head;
			source->ops->corrupt(source);
			return;
		}
		/* Another CPU wrote the ring, so every line of it is a cache miss. */
		__builtin_prefetch(ring_word(&source->ring, source->scanned + PREFETCH_BYTES));
		__builtin_prefetch(ring_word(&source->ring, source->scanned + PREFETCH_BYTES + 64));

		struct merge_entry entry = { record_time_ns(source, header), source->scanned };
		unsigned at = source->count++;

		for (; at > 0 && UNLIKELY(window_at(source, at - 1)->time_ns > entry.time_ns); at--)
			*window_at(source, at) = *window_at(source, at - 1);
		*window_at(source, at) = entry;
		source->scanned_ns = entry.time_ns;
		source->scanned += header.size;
	}
}

bool merge_source_refresh(struct merge_source *source)
{
	source->head = ring_head(&source->ring);
	window_fill(source);
	return source->count > 0;
}

void merge_source_release(struct merge_source *source)
{
	uint64_t tail = source->scanned;

	for (unsigned i = 0; i < source->count; i++)
		tail = MIN(tail, window_at(source, i)->position);
	if (tail != ring_tail(&source->ring))
		ring_release(&source->ring, tail);
}

struct merge *merge_new(void)
{
	struct merge *merge = malloc(sizeof(*merge));

	if (merge) {
		merge->heap = NULL;
		merge->count = merge->capacity = 0;
	}
	return merge;
}

void merge_free(struct merge *merge)
{
	if (merge)
		free(merge->heap);
	free(merge);
}

int merge_reserve(struct merge *merge, size_t sources)
{
	if (sources <= merge->capacity)
		return 0;

	struct merge_slot *heap = reallocarray(merge->heap, 2 * sources, sizeof(*heap));

	if (!heap)
		return -ENOMEM;
	merge->heap = heap;
	merge->capacity = 2 * sources;
	return 0;
}

void merge_reset(struct merge *merge)
{
	merge->count = 0;
}

static inline bool before(struct merge_slot a, struct merge_slot b)
{
	if (UNLIKELY(a.time_ns == b.time_ns))
		return a.source->rank > b.source->rank;
	return a.time_ns < b.time_ns;
}

void merge_add(struct merge *merge, struct merge_source *source)
{
	struct merge_slot slot = { window_at(source, 0)->time_ns, source };
	size_t at = merge->count++;

	for (; at > 0 && before(slot, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap[at] = merge->heap[(at - 1) / 2];
	merge->heap[at] = slot;
}

static inline void replace_top(struct merge *merge, struct merge_slot slot)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < merge->count; at = child) {
		if (child + 1 < merge->count && before(merge->heap[child + 1], merge->heap[child]))
			child++;
		if (!before(merge->heap[child], slot))
			break;
		merge->heap[at] = merge->heap[child];
	}
	merge->heap[at] = slot;
}

enum merge_result merge_deliver(struct merge *merge, uint64_t limit_ns, size_t *budget)
{
	while (merge->count && merge->heap[0].time_ns <= limit_ns) {
		struct merge_source *source = merge->heap[0].source;
		uint64_t position = window_at(source, 0)->position;
		const struct perf_event_header *header = ring_word(&source->ring, position);

		if (*budget == 0)
			return MERGE_MORE;
		if (!source->ops->deliver(source, ring_record(&source->ring, position, header->size,
							      merge->spare)))
			return MERGE_HELD;
		--*budget;
		source->first++;
		source->count--;
		window_fill(source);
		if (LIKELY(source->count)) {
			replace_top(merge,
				    (struct merge_slot){ window_at(source, 0)->time_ns, source });
		} else {
			replace_top(merge, merge->heap[--merge->count]);
			source->ops->drained(source);
		}
	}
	return MERGE_DONE;
}
