#include "stream/backlog.h"

#include <stdlib.h>

#include "base/cleanup.h"

#define CHUNK_MAX_BYTES (64 * KIB)
#define CHUNKS_MIN 4

static size_t chunk_bytes(const struct chunk *chunk)
{
	return sizeof(*chunk) + chunk->size;
}

static size_t bytes_for(const struct backlog *backlog, size_t size)
{
	size_t needed = sizeof(struct chunk) + size + sizeof(struct backlog_entry) + 7;

	return MAX(needed, MIN(backlog->limit_bytes / CHUNKS_MIN, CHUNK_MAX_BYTES)) / 8 * 8;
}

static struct chunk *drop_oldest(struct backlog *backlog)
{
	struct chunk *chunk = backlog->oldest;

	backlog->first_index = chunk_end_index(chunk);
	if (chunk->count) {
		const struct backlog_entry *last = chunk_entry(chunk, backlog->first_index - 1);

		backlog->first_seq = last->end_seq;
		backlog->dropped_order = last->order;
	}
	backlog->bytes -= chunk_bytes(chunk);
	backlog->oldest = chunk->next;
	if (!backlog->oldest)
		backlog->newest = NULL;
	return chunk;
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
	     chunk && bytes > backlog->limit_bytes && !must_stay(backlog, chunk, size);
	     chunk = chunk->next) {
		bytes -= chunk_bytes(chunk);
		index = chunk_end_index(chunk);
	}
	return index;
}

char *backlog_grow(struct backlog *backlog, size_t size)
{
	size_t bytes = bytes_for(backlog, size);
	struct chunk *chunk = NULL;

	while (backlog->oldest && backlog->bytes + bytes > backlog->limit_bytes &&
	       !must_stay(backlog, backlog->oldest, size)) {
		free(chunk);
		chunk = drop_oldest(backlog);
	}
	if (chunk && chunk_bytes(chunk) != bytes)
		free(TAKE(chunk));
	if (!chunk && !(chunk = malloc(bytes)))
		return NULL;

	*chunk = (struct chunk){ .first_index = backlog->next_index,
				 .size = bytes - sizeof(*chunk) };
	if (backlog->newest)
		backlog->newest->next = chunk;
	else
		backlog->oldest = chunk;
	backlog->newest = chunk;
	backlog->bytes += bytes;
	return chunk->data;
}

void backlog_clear(struct backlog *backlog)
{
	while (backlog->oldest)
		free(drop_oldest(backlog));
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
	while (backlog->oldest != backlog->newest && backlog->bytes > limit_bytes)
		free(drop_oldest(backlog));
}
