/*
 * A subscription's name, ledger and backlog. It outlives changes to the subscription, and even
 * its removal, so that the name's seq never goes back.
 */
#pragma once

#include "base/list.h"
#include "base/text.h"
#include "base/wallclock.h"
#include "config/spec.h"
#include "stream/acl.h"
#include "stream/backlog.h"

enum loss_reason {
	LOSS_RING_FULL,
	LOSS_SLOW_READER,
	LOSS_RATE_LIMIT,
	LOSS_EXPIRED,
	LOSS_UNDECODABLE,
	LOSS_NO_MEMORY,
	LOSS_FEEDBACK,
	LOSS_REASON_COUNT,
};

extern const char *const loss_reason_names[LOSS_REASON_COUNT];

/* A backlog entry's tag is one of these, or the reason of a lost record. */
enum {
	TAG_PUBLISHED = LOSS_REASON_COUNT,
	TAG_NOTE, /* a gap or a capture, which covers no seq */
};

/* Events were missed, and nobody can tell how many. */
struct gap {
	const char *reason;
	int cpu; /* or -1 */
};

/* The clock and the order of records, which all channels share. */
struct timeline {
	struct wallclock clock;
	uint64_t next_order;
	uint64_t newest_ns;  /* of the events that have been published */
	struct list changed; /* channels whose readers have not been told */
};

struct channel {
	char name[SPEC_NAME_MAX + 1];
	bool is_trigger;          /* Some recorder has its name in `trigger`. */
	unsigned shipped_readers; /* see reader_set_shipped() */
	struct timeline *timeline;
	struct backlog backlog;
	struct list cursors, changed_link;
	struct recorder *recorder; /* NULL unless its subscription has `trigger` */

	struct acl acl;
	uint64_t acl_seq; /* records before this seq were published under another ACL */
	/* A capture takes no seq, and may name a hidden trigger. So it is hidden by its index. */
	uint64_t acl_index, capture_end_index;
	/*
	 * The ACL of a replaced subscription that is still publishing, or NULL. A new reader must
	 * pass it too.
	 */
	const struct acl *old_acl;

	/* Losses are added up here, so that consecutive ones become one lost record. */
	uint64_t unreported;
	enum loss_reason unreported_reason;

	struct gap last_gap;
	uint64_t last_gap_index, last_gap_seq;
	bool gap_seen_by_all; /* no reader has joined since last_gap */

	uint64_t published, late, discarded, gaps, lost[LOSS_REASON_COUNT];
	uint64_t warned_ns;

	/* These belong to the channel registry. */
	struct list link;
	bool is_listed;
	uint64_t retired_ns;
};

void timeline_init(struct timeline *timeline);

struct channel *channel_new(struct timeline *timeline, const char *name, uint64_t first_seq);

/* It must have no cursors. */
void channel_free(struct channel *channel);

static inline uint64_t channel_next_seq(const struct channel *channel)
{
	return channel->backlog.next_seq + channel->unreported;
}

/* Keeps the records so far from readers that subscribe later, unless they are admins. */
static inline void channel_hide_past(struct channel *channel)
{
	channel->acl_seq = channel->backlog.next_seq;
	channel->acl_index = channel->capture_end_index;
}

static inline void channel_touch(struct channel *channel)
{
	if (list_empty(&channel->changed_link))
		list_append(&channel->timeline->changed, &channel->changed_link);
}

/*
 * channel_lose() counts events as lost; each uses up a seq. channel_report_losses() writes the lost
 * record.
 */
void channel_lose(struct channel *channel, enum loss_reason reason, uint64_t count);
void channel_report_losses(struct channel *channel);

/* Only counts the loss, for a summary, which reports it itself. */
void channel_count_lost(struct channel *channel, enum loss_reason reason, uint64_t count);

void channel_add_gap(struct channel *channel, struct gap gap);

/* Adds a whole line that covers no seq. */
void channel_add_note(struct channel *channel, const char *line, const char *end);

/* Returns room for the line of the record with the next seq, or NULL without memory. */
static inline char *channel_reserve(struct channel *channel, size_t size)
{
	if (UNLIKELY(channel->unreported))
		channel_report_losses(channel);
	return backlog_reserve(&channel->backlog, size);
}

static inline void channel_commit(struct channel *channel, const char *end)
{
	backlog_commit(&channel->backlog, end, channel->timeline->next_order++, 1, TAG_PUBLISHED);
	channel->published++;
	channel_touch(channel);
}

/* These write the lost and gap lines that are made for one reader, in place of backlog records. */
#define CHANNEL_LINE_MAX 256
char *channel_put_lost(const struct channel *channel, uint64_t seq, uint64_t count,
		       enum loss_reason reason, char *out);
char *channel_put_gap(const struct channel *channel, struct gap gap, char *out);
