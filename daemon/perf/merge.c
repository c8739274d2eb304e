#include "perf/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "perf/sample.h"

#define PREFETCH_BYTES 2048

struct merge_slot {
	uint64_t time_ns;
	struct merge_source *source;
};

struct merge {
	struct merge_slot *heap;
	size_t count, capacity;
	/* For a record that wraps. It may hold a stack, so like a ring it is in no core dump. */
	void *spare;
};

static inline struct merge_entry *window_at(struct merge_source *source, unsigned index)
{
	return &source->window[(source->first + index) % MERGE_WINDOW];
}

/* Returns the record's size, or 0 if that is impossible. A lost record keeps *time_ns as it is. */
static inline size_t scan(const struct ring *ring, uint64_t position, uint64_t head,
			  uint64_t *time_ns)
{
	struct perf_event_header header;

	memcpy(&header, ring_word(ring, position), sizeof(header));
	if (UNLIKELY(header.size < sizeof(header) + SAMPLE_TRAILER_BYTES || header.size % 8 ||
		     header.size > head - position || header.size > ring->size))
		return 0;

	/* The stamp of a lost record is the end of the loss, and not its start. */
	if (LIKELY(header.type == PERF_RECORD_SAMPLE))
		*time_ns = *(const uint64_t *)ring_word(ring, position + SAMPLE_TIME_OFFSET);
	else if (header.type != PERF_RECORD_LOST)
		*time_ns =
			*(const uint64_t *)ring_word(ring, position + record_time_offset(&header));
	return header.size;
}

static void window_fill(struct merge_source *source)
{
	const struct ring ring = source->ring;
	uint64_t position = source->scanned, head = source->head, time_ns = source->scanned_ns;
	unsigned count = source->count;
	size_t size = 1;

	for (; count < MERGE_WINDOW && position != head &&
	       (size = scan(&ring, position, head, &time_ns));
	     position += size) {
		unsigned at = count++;

		/* Another CPU wrote the ring, so every line of it is a cache miss. */
		__builtin_prefetch(ring_word(&ring, position + PREFETCH_BYTES));
		__builtin_prefetch(ring_word(&ring, position + PREFETCH_BYTES + 64));
		for (; at > 0 && UNLIKELY(window_at(source, at - 1)->time_ns > time_ns); at--)
			*window_at(source, at) = *window_at(source, at - 1);
		*window_at(source, at) = (struct merge_entry){ time_ns, position };
	}
	source->count = count;
	source->scanned_ns = time_ns;
	source->scanned = size ? position : head;
	if (UNLIKELY(!size))
		source->ops->corrupt(source);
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

	if (!merge)
		return NULL;
	*merge = (struct merge){ .spare = mmap(NULL, RING_RECORD_MAX, PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
	if (merge->spare == MAP_FAILED) {
		free(merge);
		return NULL;
	}
	madvise(merge->spare, RING_RECORD_MAX, MADV_DONTDUMP);
	return merge;
}

void merge_free(struct merge *merge)
{
	if (!merge)
		return;
	munmap(merge->spare, RING_RECORD_MAX);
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

/* The time up to which the first source's records come before those of all others. */
static inline uint64_t run_limit_ns(const struct merge *merge, uint64_t limit_ns)
{
	for (size_t child = 1; child <= 2 && child < merge->count; child++)
		limit_ns = MIN(limit_ns,
			       merge->heap[child].time_ns - (merge->heap[child].time_ns > 0));
	return limit_ns;
}

/* Delivers from one source up to limit_ns, and at least once. Returns false if that is put off. */
static inline bool deliver_run(struct merge *merge, struct merge_source *source, uint64_t limit_ns,
			       size_t *budget)
{
	const struct ring ring = source->ring;
	const struct merge_entry *next = window_at(source, 0);

	do {
		const struct perf_event_header *header = ring_word(&ring, next->position);
		const void *record = ring_record(&ring, next->position, header->size, merge->spare);
		bool is_delivered = source->ops->deliver(source, record);

		/* Unlike a ring, the spare could be swapped out. */
		if (UNLIKELY(record != header))
			explicit_bzero(merge->spare, header->size);
		if (!is_delivered)
			return false;
		source->first++;
		if (--source->count < MERGE_WINDOW / 2 && source->scanned != source->head)
			window_fill(source);
		next = window_at(source, 0);
	} while (--*budget && source->count && next->time_ns <= limit_ns);
	return true;
}

static void drop_group(struct merge *merge, const struct merge_group *group)
{
	size_t count = merge->count;

	merge->count = 0;
	for (size_t i = 0; i < count; i++)
		if (merge->heap[i].source->group != group)
			merge_add(merge, merge->heap[i].source);
}

bool merge_deliver(struct merge *merge, uint64_t limit_ns, size_t *budget)
{
	while (merge->count && merge->heap[0].time_ns <= limit_ns) {
		struct merge_source *source = merge->heap[0].source;

		if (*budget == 0)
			return false;
		if (!deliver_run(merge, source, run_limit_ns(merge, limit_ns), budget)) {
			source->group->waiting_ns = window_at(source, 0)->time_ns;
			drop_group(merge, source->group);
		} else if (LIKELY(source->count)) {
			replace_top(merge,
				    (struct merge_slot){ window_at(source, 0)->time_ns, source });
		} else {
			replace_top(merge, merge->heap[--merge->count]);
			source->ops->drained(source);
		}
	}
	return true;
}

uint64_t merge_next_ns(const struct merge *merge)
{
	return merge->count ? merge->heap[0].time_ns : UINT64_MAX;
}
