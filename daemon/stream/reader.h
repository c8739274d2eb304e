/* The output of one connection: its cursors merged into one order, and lines of its own. */
#pragma once

#include <sys/uio.h>

#include "stream/cursor.h"
#include "stream/notices.h"

struct reader {
	struct timeline *timeline;
	const struct peer_creds *creds;
	/*
	 * Called, unless it is blocked, when it has something to write or its last stream has
	 * ended. It must not free the reader.
	 */
	void (*ready)(struct reader *reader);

	struct list cursors, pending;
	struct candidate *heap; /* room to merge the cursors in */
	size_t cursor_count, heap_capacity;

	/* Replies and the like are appended here, and are written before any further record. */
	struct text own;
	size_t own_written;

	/* Set by registry_subscribe(). */
	const struct notices *notices;
	uint64_t notice_index;
	struct strv patterns; /* none stands for all */
	struct list registry_link, ready_link;
	bool is_marked; /* only during a call of the registry */

	bool is_blocked;
	bool fell_behind; /* and has not caught up since */
	uint64_t progress_ns;
};

/* Like writev(), but returns a negative errno. */
typedef ssize_t reader_write_fn(void *userdata, const struct iovec *parts, int count);

void reader_init(struct reader *reader, struct timeline *timeline, const struct peer_creds *creds,
		 void (*ready)(struct reader *reader));

/* Ends all of its streams. What is left in `own` can still be written. */
void reader_unsubscribe(struct reader *reader);
void reader_clear(struct reader *reader);

/* Adds a cursor after the channel's newest record. Returns NULL without memory. */
struct cursor *reader_follow(struct reader *reader, struct channel *channel);
struct cursor *reader_find(const struct reader *reader, const struct channel *channel);
void reader_drop(struct cursor *cursor);

/* Gives up every record that it has yet to get, and its notices. It is told what it missed. */
void reader_skip_all(struct reader *reader);

/* The cursor may have records to give. */
static inline void reader_notify(struct cursor *cursor)
{
	if (list_empty(&cursor->pending_link))
		list_append(&cursor->reader->pending, &cursor->pending_link);
}

/*
 * Writes whole lines, in order. Returns 0 when nothing is left, 1 when it has used its turn,
 * -EAGAIN when the other side is full, or another error.
 */
int reader_write(struct reader *reader, reader_write_fn *write, void *userdata);

/* Whether a line of this size would drop records that a reader, which is keeping up, still needs.
 */
bool reader_is_in_the_way(const struct channel *channel, size_t size);
