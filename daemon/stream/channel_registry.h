/* All channels and all subscribed readers, and who follows which. */
#pragma once

#include "stream/reader.h"

/* Past this many removed names, the oldest is forgotten and new names start after its seq. */
#define HUB_RETIRED_MAX 4096
/* How long a removed subscription's records wait for a reader that takes nothing. */
#define HUB_RETIRED_KEEP_NS (10 * UINT64_C(1000000000))

struct hub {
	struct timeline timeline;
	struct notices notices;
	struct list listed;  /* the channels of configured subscriptions */
	struct list retired; /* those of removed ones, oldest first */
	size_t retired_count;
	uint64_t first_seq;
	struct list readers, ready;
};

void hub_init(struct hub *hub);

/* Its readers must have been cleared. */
void hub_clear(struct hub *hub);

/* The listed channel of that name, if viewer may see it. */
struct channel *hub_find(const struct hub *hub, const char *name, const struct viewer *viewer);

/* The channel for a subscription that is being added. It counts as retired until it is listed. */
struct channel *hub_provide(struct hub *hub, const char *name);

/* Those who may no longer see the channel lose their cursors at once. */
void hub_set_audience(struct channel *channel, const struct audience *audience);

/* Gives each reader that wants the channel, and may see it, a cursor. It may be listed already. */
void hub_list(struct hub *hub, struct channel *channel);
void hub_retire(struct hub *hub, struct channel *channel, uint64_t now_ns);

/* For a channel that gets no more records: drops the cursors that are at its end. */
void hub_drop_finished(struct channel *channel);

/* Frees what retired channels no longer need. Returns whether some still hold records. */
bool hub_sweep(struct hub *hub, uint64_t now_ns);

/* No patterns match every name. */
bool hub_name_matches(const struct strv *patterns, const char *name);

/*
 * Takes the patterns. The reader follows each listed channel that matches one, now and later, and
 * gets notices.
 */
int hub_subscribe(struct hub *hub, struct reader *reader, struct strv *patterns);

/* After a change to the reader's viewer: makes its cursors those that it may have. */
void hub_review(struct hub *hub, struct reader *reader);

/* Takes notice, and queues it for each subscribed reader after the records so far. */
void hub_announce(struct hub *hub, struct notice *notice);

/* Calls ready() of each reader that has something new. */
void hub_flush(struct hub *hub);
