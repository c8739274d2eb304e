/* One of the kernel's ring buffers. Positions only grow; a record may wrap around the end. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/util.h"

/* A record's size is 16 bits. */
#define RING_RECORD_MAX 65536

struct ring {
	struct perf_event_mmap_page *control;
	char *data;
	size_t size; /* of data: a power of two */
};

/* The data size that the kernel accepts for wanted_bytes: the next power of two pages. */
size_t ring_data_size(size_t wanted_bytes, size_t page_bytes);

int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_tail(const struct ring *ring)
{
	return ring->control->data_tail;
}

/* Gives the kernel all the room before position. Later loads see what it then wrote. */
static inline void ring_release(struct ring *ring, uint64_t position)
{
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* Records are multiples of 8 bytes long, so an aligned word never wraps. */
static inline const void *ring_word(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

/* Returns the record in one piece: in place, or copied to spare if it wraps. */
static inline const void *ring_record(const struct ring *ring, uint64_t position, size_t size,
				      void *spare)
{
	size_t offset = position & (ring->size - 1), first = ring->size - offset;

	if (LIKELY(size <= first))
		return ring->data + offset;
	memcpy(spare, ring->data + offset, first);
	memcpy((char *)spare + first, ring->data, size - first);
	return spare;
}
