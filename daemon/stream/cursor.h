/* A reader's place in one channel. It holds no records, so a stalled reader costs no memory. */
#pragma once

#include "stream/channel.h"

struct reader;

struct place {
	const struct chunk *chunk; /* that of index or of the record before; stale once dropped */
	uint64_t index, seq;
};

struct cursor {
	struct channel *channel;
	struct reader *reader;
	struct list channel_link, reader_link, pending_link;
	struct place place;

	/* What the reader is to be told before the record at its place. */
	bool owes_restart, owes_gap;
	enum loss_reason owed_reason;
	uint64_t owed;
};

/* A run of whole lines in one chunk. */
struct run {
	struct place start;
	const char *data;
	size_t size;
};

#define CURSOR_NO_ORDER UINT64_MAX

/* Places it after the newest record. */
void cursor_seek_end(struct cursor *cursor);

/*
 * Places it so that its ledger starts at seq, which is not in the future. Records before floor_seq
 * count as expired.
 */
void cursor_seek(struct cursor *cursor, uint64_t seq, uint64_t floor_seq);

/* Places it after the newest record, and owes it a lost record for those in between. */
void cursor_skip(struct cursor *cursor);

static inline bool cursor_is_owed(const struct cursor *cursor)
{
	return cursor->owes_restart || cursor->owes_gap || cursor->owed;
}

/* Where its next record stands among those of all channels, or CURSOR_NO_ORDER if it has none. */
uint64_t cursor_order(struct cursor *cursor);

/* Whether its next record is not in the backlog, and has to come from cursor_explain(). */
static inline bool cursor_must_explain(const struct cursor *cursor)
{
	return cursor_is_owed(cursor) || cursor->place.index < cursor->channel->backlog.first_index;
}

/* Appends the lost and gap records that take it to the backlog. Returns whether it fell behind. */
bool cursor_explain(struct cursor *cursor, struct text *out);

/* After cursor_order(): takes its next record, and those after it that come before before_order. */
struct run cursor_take(struct cursor *cursor, uint64_t before_order);

/* Goes back to the first line of run that starts at or after offset, and returns that line's. */
size_t cursor_return(struct cursor *cursor, const struct run *run, size_t offset);
