/*
 * The output of one connection: the records of its cursors, merged into one order, and lines that
 * are made for it alone.
 */
#pragma once

#include <sys/uio.h>

#include "stream/cursor.h"
#include "stream/notices.h"

/* What is known of its systemd unit; see engine/shipped_services.h. */
enum reader_unit {
	UNIT_OTHER,
	UNIT_TO_READ,
	UNIT_BEING_READ,
	UNIT_SHIPPED,
};

/* The current second of a reader that gets one batch in each. It belongs to feedback.c. */
struct damping {
	uint64_t due_ns, seq;
	uint64_t sent, echo; /* the records in the batch, and the events that followed */
	unsigned growth;
	bool has_echo;
};

struct reader {
	struct timeline *timeline;
	const struct peer_creds *creds;
	pid_t pid; /* of the peer, or 0 */
	uid_t uid;
	enum reader_unit unit;
	int fd; /* its socket, or -1; only to ask how much is unread */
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
	bool has_cursor; /* scratch space for registry_list() */

	bool is_blocked;
	bool refuses_damping; /* It has asked never to be held: see feedback.h. */
	bool fell_behind;     /* and has not caught up since */
	uint64_t progress_ns, written_bytes;

	/* Set by feedback.c. Records and notices from until_order on are not written yet. */
	uint64_t until_order;
	struct list feedback_link;
	struct cursor *suspect; /* whose events it may be causing */
	struct damping damping;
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

/* Its cursors, now and later, count in `shipped_readers`, and come first in their channels. */
void reader_set_shipped(struct reader *reader);

/*
 * Skips every record and notice that the reader has yet to get, and queues lost and gap records for
 * them.
 */
void reader_skip_all(struct reader *reader);

/* Notes that the cursor may have new records. */
static inline void reader_notify(struct cursor *cursor)
{
	if (list_empty(&cursor->pending_link))
		list_append(&cursor->reader->pending, &cursor->pending_link);
}

/*
 * Writes whole lines, in order. Returns 0 when nothing before until_order is left, 1 when more is
 * left but other work should run first, -EAGAIN when the socket is full, or another error.
 */
int reader_write(struct reader *reader, reader_write_fn *write, void *userdata);

/*
 * Returns whether adding a line of this size would drop records that a reader still needs. Readers
 * that have stalled or fallen behind do not count.
 */
bool channel_would_drop_unread(const struct channel *channel, size_t size);
