/* A reader's position in one channel. It holds no records, so a stalled reader costs no memory. */
#pragma once

#include "stream/channel.h"

struct reader;

struct position {
	const struct chunk *chunk; /* that of index or of the record before; stale once dropped */
	uint64_t index, seq;
};

/* How busy the channel has been for this reader. It belongs to feedback.c. */
struct activity {
	uint64_t start_ns, start_seq, start_bytes;
	uint64_t rate;  /* in the last second; 0 for a lone burst, or if the reader took nothing */
	uint64_t bytes; /* that the reader took in it */
	uint64_t trial_rate, next_trial_ns, backoff_ns;
	unsigned batches, retries;
	bool is_early; /* `rate` is from less than a second. */
	bool is_reported;
};

struct cursor {
	struct channel *channel;
	struct reader *reader;
	struct list channel_link, reader_link, pending_link;
	struct position place;

	/* The gap and lost records that the reader must get before the record at `place`. */
	bool unsent_restart, unsent_gap;
	enum loss_reason unsent_reason;
	uint64_t unsent_lost;

	struct activity activity;
};

/* Consecutive whole lines in one chunk. */
struct line_range {
	struct position start;
	const char *data;
	size_t size;
};

#define CURSOR_NO_ORDER UINT64_MAX

/* Moves the cursor after the newest record. */
void cursor_seek_end(struct cursor *cursor);

/*
 * Moves the cursor so that its ledger starts at seq, which must not be in the future. Records
 * before floor_seq count as expired.
 */
void cursor_seek(struct cursor *cursor, uint64_t seq, uint64_t floor_seq);

/* After that: moves it up to index, if it is not there yet. No record on the way may cover a seq.
 */
void cursor_pass_notes(struct cursor *cursor, uint64_t index);

/*
 * Moves the cursor after the newest record. The reader will get a lost record for those in between.
 */
void cursor_skip(struct cursor *cursor, enum loss_reason reason);

static inline bool cursor_has_unsent(const struct cursor *cursor)
{
	return cursor->unsent_restart || cursor->unsent_gap || cursor->unsent_lost;
}

/* Returns the `order` of the cursor's next record, or CURSOR_NO_ORDER if it has none. */
uint64_t cursor_order(struct cursor *cursor);

/* The same for the record that follows the next `count` that are still in the backlog. */
uint64_t cursor_order_after(const struct cursor *cursor, uint64_t count);

/* Returns whether the next thing to send is a lost or gap record from cursor_put_missed(). */
static inline bool cursor_has_missed(const struct cursor *cursor)
{
	return cursor_has_unsent(cursor) ||
	       cursor->place.index < cursor->channel->backlog.first_index;
}

/*
 * Appends lost and gap records for what the cursor has missed. Returns true if the cause is that
 * the backlog dropped records before the reader took them.
 */
bool cursor_put_missed(struct cursor *cursor, struct text *out);

/*
 * Takes the next record, and those after it whose order is below before_order. Call cursor_order()
 * first.
 */
struct line_range cursor_take(struct cursor *cursor, uint64_t before_order);

/*
 * Moves the cursor back to the first line of range that starts at or after offset, and returns that
 * line's offset.
 */
size_t cursor_rewind(struct cursor *cursor, const struct line_range *range, size_t offset);
