#include "stream/backlog.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/memory.h"

#define CHUNK_MAX_BYTES (64 * KIB)
#define CHUNKS_MIN 4
#define CAP_MIN_BYTES (8 * KIB)

/* At the budget, every backlog has this limit too. So the largest give way, and no other. */
static size_t cap_bytes = SIZE_MAX;
static struct list holders = { &holders, &holders }; /* the backlogs that have a chunk */

static size_t limit_of(const struct backlog *backlog)
{
	return MIN(backlog->limit_bytes, cap_bytes);
}

static size_t chunk_bytes(const struct chunk *chunk)
{
	return sizeof(*chunk) + chunk->size;
}

static size_t bytes_for(const struct backlog *backlog, size_t size)
{
	size_t needed = sizeof(struct chunk) + size + sizeof(struct backlog_entry) + 7;

	return MAX(needed, MIN(limit_of(backlog) / CHUNKS_MIN, CHUNK_MAX_BYTES)) / 8 * 8;
}

struct chunk *backlog_take_oldest(struct backlog *backlog)
{
	struct chunk *chunk = backlog->oldest;

	backlog->first_index = chunk_end_index(chunk);
	if (chunk->count) {
		const struct backlog_entry *last = chunk_entry(chunk, backlog->first_index - 1);

		backlog->first_seq = last->end_seq;
		backlog->dropped_order = last->order;
	}
	backlog->bytes -= chunk_bytes(chunk);
	memory_charge(MEMORY_BACKLOGS, -(ptrdiff_t)chunk_bytes(chunk));
	backlog->oldest = chunk->next;
	if (!backlog->oldest) {
		backlog->newest = NULL;
		list_remove(&backlog->link);
	}
	return chunk;
}

static void trim(struct backlog *backlog)
{
	while (backlog->oldest != backlog->newest && backlog->bytes > limit_of(backlog))
		free(backlog_take_oldest(backlog));
}

void backlog_make_room(size_t bytes)
{
	if (memory_has_room(bytes) || list_empty(&holders))
		return;
	if (cap_bytes == SIZE_MAX) {
		log_warning("the budget of %.1f MiB is used up, so the largest backlogs now keep "
			    "less than `backlog` says; raise max_memory, or lower `backlog`",
			    (double)memory_budget() / MIB);
		cap_bytes = CAP_MIN_BYTES;
		LIST_EACH(struct backlog, backlog, &holders, link)
			cap_bytes = MAX(cap_bytes, backlog->bytes);
	}
	while (!memory_has_room(bytes) && cap_bytes > CAP_MIN_BYTES) {
		cap_bytes -= cap_bytes / 16;
		LIST_EACH(struct backlog, backlog, &holders, link)
			trim(backlog);
	}
}

/* The cap rises again only with room to spare, so that it does not go up and down all the time. */
static void adjust_cap(const struct backlog *backlog, size_t bytes)
{
	if (backlog->bytes + bytes <= limit_of(backlog))
		backlog_make_room(bytes);
	else if (cap_bytes < backlog->limit_bytes && memory_has_room(memory_budget() / 8))
		cap_bytes += bytes;
}

/*
 * Returns whether chunk holds an oversized line, such as a long summary, that must not be dropped
 * for a short one. Otherwise a gap record right after it would evict it before anyone read it.
 */
static bool must_stay(const struct backlog *backlog, const struct chunk *chunk, size_t size)
{
	size_t usual = bytes_for(backlog, 0);

	return chunk == backlog->newest && chunk_bytes(chunk) > usual &&
	       bytes_for(backlog, size) == usual;
}

uint64_t backlog_first_index_after(const struct backlog *backlog, size_t size)
{
	size_t bytes = backlog->bytes + bytes_for(backlog, size);
	uint64_t index = backlog->first_index;

	if (backlog_has_room(backlog, size))
		return index;
	for (const struct chunk *chunk = backlog->oldest;
	     chunk && bytes > limit_of(backlog) && !must_stay(backlog, chunk, size);
	     chunk = chunk->next) {
		bytes -= chunk_bytes(chunk);
		index = chunk_end_index(chunk);
	}
	return index;
}

char *backlog_grow(struct backlog *backlog, size_t size)
{
	adjust_cap(backlog, bytes_for(backlog, size));

	size_t bytes = bytes_for(backlog, size);
	struct chunk *chunk = NULL;

	while (backlog->oldest && backlog->bytes + bytes > limit_of(backlog) &&
	       !must_stay(backlog, backlog->oldest, size)) {
		free(chunk);
		chunk = backlog_take_oldest(backlog);
	}
	if (chunk && chunk_bytes(chunk) != bytes)
		free(TAKE(chunk));
	if (!chunk && !(chunk = malloc(bytes)))
		return NULL;

	*chunk = (struct chunk){ .first_index = backlog->next_index,
				 .size = bytes - sizeof(*chunk) };
	if (backlog->newest) {
		backlog->newest->next = chunk;
	} else {
		backlog->oldest = chunk;
		list_append(&holders, &backlog->link);
	}
	memory_charge(MEMORY_BACKLOGS, (ptrdiff_t)bytes);
	backlog->newest = chunk;
	backlog->bytes += bytes;
	return chunk->data;
}

void backlog_clear(struct backlog *backlog)
{
	while (backlog->oldest)
		free(backlog_take_oldest(backlog));
}

void backlog_skip(struct backlog *backlog, uint64_t seq_count, uint64_t order)
{
	backlog_clear(backlog);
	backlog->first_index = ++backlog->next_index;
	backlog->first_seq = backlog->next_seq += seq_count;
	backlog->dropped_order = order;
}

void backlog_set_limit(struct backlog *backlog, size_t limit_bytes)
{
	backlog->limit_bytes = limit_bytes;
	trim(backlog);
}
