#include "stream/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define RANGES_MAX 512
/* A socket takes no more than this at once, so a larger batch would only be rewound. */
#define WRITE_MAX_BYTES (256 * KIB)
#define WRITES_PER_TURN 16
#define OWN_KEPT_BYTES KIB
/* A reader that has taken nothing for this long has stalled, and nothing waits for it. */
#define STALL_NS (100 * NS_PER_MS)

struct candidate {
	uint64_t order;
	struct cursor *cursor;
};

/* The ranges of lines for one write, and a min-heap of the cursors that have more. */
struct batch {
	struct iovec parts[RANGES_MAX + 1];
	struct line_range ranges[RANGES_MAX];
	struct cursor *owners[RANGES_MAX];
	size_t count, bytes;
	struct candidate *heap;
	size_t heap_count;
};

void reader_init(struct reader *reader, struct timeline *timeline, const struct peer_creds *creds,
		 void (*ready)(struct reader *reader))
{
	*reader = (struct reader){ .timeline = timeline,
				   .creds = creds,
				   .fd = -1,
				   .ready = ready,
				   .until_order = CURSOR_NO_ORDER };
	list_init(&reader->cursors);
	list_init(&reader->pending);
	list_init(&reader->registry_link);
	list_init(&reader->ready_link);
	list_init(&reader->feedback_link);
}

void reader_unsubscribe(struct reader *reader)
{
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		reader_drop(cursor);
	list_remove(&reader->registry_link);
	list_remove(&reader->ready_link);
	list_remove(&reader->feedback_link);
	reader->until_order = CURSOR_NO_ORDER;
	strv_clear(&reader->patterns);
	reader->notices = NULL;
}

void reader_clear(struct reader *reader)
{
	reader_unsubscribe(reader);
	text_clear(&reader->own);
	reader->own_written = 0;
	free(reader->heap);
	reader->heap = NULL;
	reader->heap_capacity = 0;
}

static void count_as_shipped(struct cursor *cursor)
{
	list_remove(&cursor->channel_link);
	list_append(cursor->channel->cursors.next, &cursor->channel_link);
	cursor->channel->shipped_readers++;
}

void reader_set_shipped(struct reader *reader)
{
	reader->unit = UNIT_SHIPPED;
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		count_as_shipped(cursor);
}

struct cursor *reader_follow(struct reader *reader, struct channel *channel)
{
	if (reader->cursor_count == reader->heap_capacity) {
		size_t capacity = 2 * reader->heap_capacity + 1;
		struct candidate *heap = reallocarray(reader->heap, capacity, sizeof(*heap));

		if (!heap)
			return NULL;
		reader->heap = heap;
		reader->heap_capacity = capacity;
	}

	struct cursor *cursor = malloc(sizeof(*cursor));

	if (!cursor)
		return NULL;
	*cursor = (struct cursor){ .channel = channel, .reader = reader };
	list_append(&channel->cursors, &cursor->channel_link);
	list_append(&reader->cursors, &cursor->reader_link);
	list_init(&cursor->pending_link);
	reader->cursor_count++;
	if (reader->unit == UNIT_SHIPPED)
		count_as_shipped(cursor);
	channel->gap_seen_by_all = false;
	cursor_seek_end(cursor);
	return cursor;
}

struct cursor *reader_find(const struct reader *reader, const struct channel *channel)
{
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		if (cursor->reader == reader)
			return cursor;
	return NULL;
}

void reader_drop(struct cursor *cursor)
{
	if (cursor->reader->suspect == cursor)
		cursor->reader->suspect = NULL;
	cursor->channel->shipped_readers -= cursor->reader->unit == UNIT_SHIPPED;
	cursor->reader->cursor_count--;
	list_remove(&cursor->channel_link);
	list_remove(&cursor->reader_link);
	list_remove(&cursor->pending_link);
	free(cursor);
}

static void skip_notices(struct reader *reader, uint64_t to_index)
{
	char time[WALLCLOCK_TEXT_BYTES];

	reader->notice_index = to_index;
	wallclock_put(&reader->timeline->clock, clock_mono_ns(), time);
	text_printf(&reader->own, "{\"type\":\"gap\",\"reason\":\"notices\",\"time\":%.*s}\n",
		    (int)sizeof(time), time);
}

void reader_skip_all(struct reader *reader)
{
	if (reader->notices && reader->notice_index < reader->notices->next_index)
		skip_notices(reader, reader->notices->next_index);
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link) {
		cursor_skip(cursor, LOSS_SLOW_READER);
		if (cursor_has_unsent(cursor))
			cursor_put_missed(cursor, &reader->own);
	}
}

static void sift_down(struct batch *batch, size_t at)
{
	struct candidate *heap = batch->heap, moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < batch->heap_count; at = child) {
		if (child + 1 < batch->heap_count && heap[child + 1].order < heap[child].order)
			child++;
		if (heap[child].order >= moving.order)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void build_heap(struct reader *reader, struct batch *batch)
{
	batch->heap = reader->heap;
	batch->heap_count = 0;
	LIST_EACH(struct cursor, cursor, &reader->pending, pending_link) {
		uint64_t order = cursor_order(cursor);

		if (order == CURSOR_NO_ORDER)
			list_remove(&cursor->pending_link);
		else
			batch->heap[batch->heap_count++] = (struct candidate){ order, cursor };
	}
	for (size_t at = batch->heap_count / 2; at-- > 0;)
		sift_down(batch, at);
}

static uint64_t order_at(const struct batch *batch, size_t at)
{
	return at < batch->heap_count ? batch->heap[at].order : CURSOR_NO_ORDER;
}

static uint64_t notice_order(const struct reader *reader)
{
	const struct notices *notices = reader->notices;

	if (!notices || reader->notice_index == notices->next_index)
		return CURSOR_NO_ORDER;
	if (reader->notice_index < notices->first_index)
		return 0;
	return notices_at(notices, reader->notice_index)->order;
}

static bool seq_of(void *userdata, const char *name, uint64_t *ret)
{
	const struct reader *reader = userdata;

	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link) {
		if (strcmp(cursor->channel->name, name) == 0) {
			*ret = cursor->place.seq;
			return true;
		}
	}
	return false;
}

static void put_notice(struct reader *reader)
{
	if (reader->notice_index < reader->notices->first_index) {
		skip_notices(reader, reader->notices->first_index);
		return;
	}

	const struct notice *notice = notices_at(reader->notices, reader->notice_index++);

	text_printf(&reader->own, "{\"type\":\"%s\",",
		    notice->kind == NOTICE_MARK ? "mark" : "reload");
	notice_put_members(notice, reader->creds, &reader->timeline->clock, seq_of, reader,
			   &reader->own);
	text_puts(&reader->own, "}\n");
}

static void take_range(struct batch *batch, uint64_t before_order)
{
	struct cursor *cursor = batch->heap[0].cursor;
	struct line_range range = cursor_take(cursor, before_order);

	batch->owners[batch->count] = cursor;
	batch->ranges[batch->count++] = range;
	batch->parts[batch->count] = (struct iovec){ (void *)range.data, range.size };
	batch->bytes += range.size;
}

/*
 * Lines that are made for this reader go to reader->own, which is written first. So the batch ends
 * where such a line would have to follow a range.
 */
static void fill_batch(struct reader *reader, struct batch *batch)
{
	batch->count = batch->bytes = 0;
	build_heap(reader, batch);
	while (batch->count < RANGES_MAX && batch->bytes < WRITE_MAX_BYTES) {
		uint64_t notice = notice_order(reader), first = order_at(batch, 0);
		bool may_make_lines = !batch->count && reader->own.length < OWN_KEPT_BYTES;

		if (MIN(first, notice) >= reader->until_order)
			break;
		if (notice < first) {
			if (!may_make_lines)
				break;
			put_notice(reader);
			continue;
		}

		struct cursor *cursor = batch->heap[0].cursor;
		uint64_t end = MIN(notice, reader->until_order);

		if (!cursor_has_missed(cursor))
			take_range(batch, MIN(end, MIN(order_at(batch, 1), order_at(batch, 2))));
		else if (may_make_lines)
			reader->fell_behind |= cursor_put_missed(cursor, &reader->own);
		else
			break;
		batch->heap[0].order = cursor_order(cursor);
		sift_down(batch, 0);
	}
	batch->parts[0] = (struct iovec){ 0 };
	if (reader->own.length)
		batch->parts[0] = (struct iovec){ reader->own.data + reader->own_written,
						  reader->own.length - reader->own_written };
}

/* The rest of a half-written line is copied, since the backlog may drop it at any time. */
static void rewind_unwritten(struct reader *reader, const struct batch *batch, size_t unwritten)
{
	for (size_t i = batch->count; unwritten && i-- > 0;) {
		const struct line_range *range = &batch->ranges[i];
		size_t written = range->size - MIN(unwritten, range->size);
		size_t line_end = cursor_rewind(batch->owners[i], range, written);

		if (line_end > written)
			text_append(&reader->own, range->data + written, line_end - written);
		unwritten -= range->size - written;
	}
}

static void account_for_write(struct reader *reader, const struct batch *batch, size_t written)
{
	size_t of_own = MIN(written, batch->parts[0].iov_len);

	reader->written_bytes += written;
	reader->own_written += of_own;
	if (reader->own_written == reader->own.length) {
		reader->own_written = 0;
		if (reader->own.capacity > OWN_KEPT_BYTES)
			text_clear(&reader->own);
		text_reset(&reader->own);
	}
	rewind_unwritten(reader, batch, batch->bytes - (written - of_own));
}

int reader_write(struct reader *reader, reader_write_fn *write, void *userdata)
{
	struct batch batch;

	reader->is_blocked = false;
	for (int turn = 0; turn < WRITES_PER_TURN; turn++) {
		fill_batch(reader, &batch);
		if (reader->own.failed)
			return -ENOMEM;

		size_t wanted = batch.parts[0].iov_len + batch.bytes;

		if (!wanted) {
			reader->fell_behind &= order_at(&batch, 0) != CURSOR_NO_ORDER;
			return 0;
		}

		ssize_t written = write(userdata, batch.parts, (int)batch.count + 1);

		account_for_write(reader, &batch, MAX(written, 0));
		if (written < 0 && written != -EAGAIN)
			return (int)written;
		if (written > 0)
			reader->progress_ns = clock_mono_ns();
		if (written < (ssize_t)wanted) {
			reader->is_blocked = true;
			return -EAGAIN;
		}
	}
	return 1;
}

bool channel_would_drop_unread(const struct channel *channel, size_t size)
{
	uint64_t kept_index = backlog_first_index_after(&channel->backlog, size);

	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link) {
		const struct reader *reader = cursor->reader;

		if (cursor->place.index < kept_index && !cursor_has_missed(cursor) &&
		    !reader->fell_behind &&
		    (!reader->is_blocked || clock_mono_ns() - reader->progress_ns < STALL_NS))
			return true;
	}
	return false;
}
