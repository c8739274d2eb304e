#include "stream/cursor.h"

void cursor_seek_end(struct cursor *cursor)
{
	const struct backlog *backlog = &cursor->channel->backlog;

	channel_report_losses(cursor->channel);
	cursor->place =
		(struct position){ backlog->newest, backlog->next_index, backlog->next_seq };
}

static struct position position_after(const struct chunk *chunk, uint64_t index)
{
	return (struct position){ chunk, index + 1, chunk_entry(chunk, index)->end_seq };
}

/*
 * Returns the first record of chunk, from index on, for which reached() is true, or else the
 * chunk's end index.
 */
static uint64_t search(const struct chunk *chunk, uint64_t index,
		       bool (*reached)(const struct backlog_entry *entry, uint64_t bound),
		       uint64_t bound)
{
	for (uint64_t end = chunk_end_index(chunk); index < end;) {
		uint64_t middle = index + (end - index) / 2;

		if (reached(chunk_entry(chunk, middle), bound))
			end = middle;
		else
			index = middle + 1;
	}
	return index;
}

static bool reaches_seq(const struct backlog_entry *entry, uint64_t seq)
{
	return entry->end_seq >= seq;
}

static bool reaches_order(const struct backlog_entry *entry, uint64_t order)
{
	return entry->order >= order;
}

static bool reaches_offset(const struct backlog_entry *entry, uint64_t offset)
{
	return entry->end >= offset;
}

/*
 * A reader that skips records must still get a gap among them. Otherwise it would take the count of
 * the lost record for everything that it missed.
 */
static bool has_gap_between(const struct channel *channel, uint64_t index, uint64_t end_index)
{
	return channel->last_gap.reason && channel->last_gap_index >= index &&
	       channel->last_gap_index < end_index;
}

void cursor_seek(struct cursor *cursor, uint64_t seq, uint64_t floor_seq)
{
	const struct backlog *backlog = &cursor->channel->backlog;
	uint64_t start = MAX(seq, floor_seq);

	channel_report_losses(cursor->channel);
	cursor->place =
		(struct position){ backlog->oldest, backlog->first_index, backlog->first_seq };
	cursor->unsent_reason = LOSS_EXPIRED;

	/*
	 * The loop stops after the record that covers start - 1, so a gap exactly at start is sent
	 * again.
	 */
	for (const struct chunk *chunk = backlog->oldest; chunk && cursor->place.seq < start;
	     chunk = chunk->next) {
		uint64_t index = search(chunk, chunk->first_index, reaches_seq, start);

		if (index == chunk_end_index(chunk))
			continue;
		cursor->place = position_after(chunk, index);
		if (start == seq && cursor->place.seq > seq)
			cursor->unsent_reason = chunk_entry(chunk, index)->tag;
	}
	cursor->unsent_lost = cursor->place.seq - seq;
	cursor->place.seq = seq;
	cursor->unsent_gap = cursor->unsent_lost && cursor->channel->last_gap_seq >= seq &&
			     has_gap_between(cursor->channel, 0, cursor->place.index);
}

void cursor_pass_notes(struct cursor *cursor, uint64_t index)
{
	if (cursor->place.index >= index)
		return;
	cursor->unsent_gap |= has_gap_between(cursor->channel, cursor->place.index, index);
	cursor->place.index = index;
	while (chunk_end_index(cursor->place.chunk) < index)
		cursor->place.chunk = cursor->place.chunk->next;
}

void cursor_skip(struct cursor *cursor, enum loss_reason reason)
{
	struct position before = cursor->place;

	cursor_seek_end(cursor);
	cursor->unsent_gap |= has_gap_between(cursor->channel, before.index, cursor->place.index);
	cursor->unsent_lost = cursor->place.seq - before.seq;
	cursor->unsent_reason = reason;
	cursor->place.seq = before.seq;
}

uint64_t cursor_order(struct cursor *cursor)
{
	const struct backlog *backlog = &cursor->channel->backlog;
	struct position *position = &cursor->place;

	if (cursor_has_unsent(cursor))
		return 0;
	if (position->index < backlog->first_index)
		return backlog->dropped_order;
	if (position->index == backlog->next_index)
		return CURSOR_NO_ORDER;
	if (position->index == backlog->first_index)
		position->chunk = backlog->oldest;
	while (position->index == chunk_end_index(position->chunk))
		position->chunk = position->chunk->next;
	return chunk_entry(position->chunk, position->index)->order;
}

uint64_t cursor_order_after(const struct cursor *cursor, uint64_t count)
{
	const struct backlog *backlog = &cursor->channel->backlog;
	uint64_t index = MAX(cursor->place.index, backlog->first_index) + count;

	for (const struct chunk *chunk = backlog->oldest; chunk; chunk = chunk->next)
		if (index < chunk_end_index(chunk))
			return chunk_entry(chunk, index)->order;
	return CURSOR_NO_ORDER;
}

static char *put_lost(struct cursor *cursor, uint64_t count, enum loss_reason reason, char *out)
{
	if (!count)
		return out;
	out = channel_put_lost(cursor->channel, cursor->place.seq, count, reason, out);
	cursor->place.seq += count;
	if (reason == LOSS_SLOW_READER || reason == LOSS_EXPIRED || reason == LOSS_FEEDBACK)
		cursor->channel->lost[reason] += count;
	return out;
}

bool cursor_put_missed(struct cursor *cursor, struct text *text)
{
	const struct channel *channel = cursor->channel;
	const struct backlog *backlog = &channel->backlog;
	struct position *position = &cursor->place;
	char lines[3 * CHANNEL_LINE_MAX], *out = lines;
	bool fell_behind = !cursor_has_unsent(cursor);

	if (fell_behind) {
		cursor->unsent_lost = backlog->first_seq - position->seq;
		cursor->unsent_reason = LOSS_SLOW_READER;
		cursor->unsent_gap =
			has_gap_between(channel, position->index, backlog->first_index);
		position->index = backlog->first_index;
	}
	if (cursor->unsent_restart)
		out = channel_put_gap(channel, (struct gap){ "restart", -1 }, out);
	out = put_lost(cursor, cursor->unsent_lost, cursor->unsent_reason, out);
	if (cursor->unsent_gap)
		out = channel_put_gap(channel, channel->last_gap, out);
	cursor->unsent_restart = cursor->unsent_gap = false;
	cursor->unsent_lost = 0;
	text_append(text, lines, out - lines);
	return fell_behind;
}

struct line_range cursor_take(struct cursor *cursor, uint64_t before_order)
{
	struct position start = cursor->place;
	const struct chunk *chunk = start.chunk;
	uint64_t end = start.index + 1;
	uint32_t offset = chunk_offset(chunk, start.index);

	/* Where subscriptions interleave, most runs are one line long. */
	if (end < chunk_end_index(chunk) && chunk_entry(chunk, end)->order < before_order)
		end = search(chunk, end, reaches_order, before_order);
	cursor->place = position_after(chunk, end - 1);
	return (struct line_range){ start, chunk->data + offset,
				    chunk_offset(chunk, end) - offset };
}

size_t cursor_rewind(struct cursor *cursor, const struct line_range *range, size_t offset)
{
	const struct chunk *chunk = range->start.chunk;
	size_t base = range->data - chunk->data;

	cursor->place = range->start;
	if (offset)
		cursor->place = position_after(
			chunk, search(chunk, range->start.index, reaches_offset, base + offset));
	return chunk_offset(chunk, cursor->place.index) - base;
}
