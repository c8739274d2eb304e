/*
 * A subscription's newest records, as lines that are ready to be written. It is a list of chunks.
 * In each chunk the lines grow from the front and their entries from the back. At limit_bytes, the
 * oldest chunk is reused as the newest, so nothing is allocated. A record's `index` counts from 0.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/list.h"
#include "base/util.h"

struct backlog_entry {
	uint64_t order;   /* its position among the records of all backlogs */
	uint64_t end_seq; /* the first seq that neither it nor an earlier record covers */
	uint32_t end;     /* of its line, in the chunk */
	uint32_t tag;     /* not interpreted here; see channel.h */
};

struct chunk {
	struct chunk *next;
	uint64_t first_index;
	uint32_t count, used, size;
	_Alignas(struct backlog_entry) char data[];
};

/* To make an empty backlog, set limit_bytes and leave the rest zero. */
struct backlog {
	struct chunk *oldest, *newest;
	struct list link;
	size_t bytes, limit_bytes;
	uint64_t first_index, next_index;
	uint64_t first_seq, next_seq;
	uint64_t dropped_order; /* of the last record that was dropped */
};

static inline struct backlog_entry *chunk_entry(const struct chunk *chunk, uint64_t index)
{
	return (struct backlog_entry *)(chunk->data + chunk->size) - 1 -
	       (index - chunk->first_index);
}

/*
 * Returns the offset of a record's line. For the index after the last, it returns the end of the
 * last line.
 */
static inline uint32_t chunk_offset(const struct chunk *chunk, uint64_t index)
{
	return index == chunk->first_index ? 0 : chunk_entry(chunk, index - 1)->end;
}

static inline uint64_t chunk_end_index(const struct chunk *chunk)
{
	return chunk->first_index + chunk->count;
}

static inline bool backlog_has_room(const struct backlog *backlog, size_t size)
{
	const struct chunk *chunk = backlog->newest;

	return chunk && chunk->used + size + (chunk->count + 1) * sizeof(struct backlog_entry) <=
				chunk->size;
}

/* The index of the oldest record that would be left after reserving size bytes. */
uint64_t backlog_first_index_after(const struct backlog *backlog, size_t size);

char *backlog_grow(struct backlog *backlog, size_t size);

/*
 * Returns room for a line of up to size bytes, or NULL without memory. It may drop old records. A
 * line that is longer than the limit is kept until another long one comes, or a chunk of short
 * ones.
 */
static inline char *backlog_reserve(struct backlog *backlog, size_t size)
{
	if (UNLIKELY(!backlog_has_room(backlog, size)))
		return backlog_grow(backlog, size);
	return backlog->newest->data + backlog->newest->used;
}

/* Adds the line that was written up to end, as a record that covers seq_count numbers. */
static inline void backlog_commit(struct backlog *backlog, const char *end, uint64_t order,
				  uint64_t seq_count, uint32_t tag)
{
	struct chunk *chunk = backlog->newest;

	chunk->used = end - chunk->data;
	chunk->count++;
	backlog->next_seq += seq_count;
	*chunk_entry(chunk, backlog->next_index++) =
		(struct backlog_entry){ order, backlog->next_seq, chunk->used, tag };
}

/* Drops the records of the oldest chunk, which must exist. The caller frees the chunk. */
struct chunk *backlog_take_oldest(struct backlog *backlog);

/* Drops all records and frees their memory. index and seq continue from where they were. */
void backlog_clear(struct backlog *backlog);

/* Drops all records, and passes over seq_count numbers as if a dropped record had covered them. */
void backlog_skip(struct backlog *backlog, uint64_t seq_count, uint64_t order);

void backlog_set_limit(struct backlog *backlog, size_t limit_bytes);

/* Drops old records of the largest backlogs, until the memory budget has room for bytes. */
void backlog_make_room(size_t bytes);
