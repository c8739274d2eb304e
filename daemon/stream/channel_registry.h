/* All channels and all subscribed readers, and who follows which. */
#pragma once

#include "stream/reader.h"

/* Past this many removed names, the oldest is forgotten and new names start after its seq. */
#define REGISTRY_RETIRED_MAX 4096
/* How long a removed subscription's records are kept for a reader that has stalled. */
#define REGISTRY_RETIRED_KEEP_NS (10 * NS_PER_S)

struct channel_registry {
	struct timeline timeline;
	struct notices notices;
	struct list listed;  /* the channels of configured subscriptions */
	struct list retired; /* those of removed ones, oldest first */
	size_t retired_count;
	uint64_t first_seq;
	struct list readers, ready;
};

void registry_init(struct channel_registry *registry);

/* Its readers must have been cleared. */
void registry_clear(struct channel_registry *registry);

/* Returns the listed channel of that name, or NULL if there is none or its ACL refuses creds. */
struct channel *registry_find(const struct channel_registry *registry, const char *name,
			      const struct peer_creds *creds);

/* The channel for a subscription that is being added. It counts as retired until it is listed. */
struct channel *registry_get_or_create(struct channel_registry *registry, const char *name);

/* Those who may no longer see the channel lose their cursors at once. */
void registry_set_acl(struct channel *channel, const struct acl *acl);

/* Gives each reader that wants the channel, and may see it, a cursor. It may be listed already. */
void registry_list(struct channel_registry *registry, struct channel *channel);
void registry_retire(struct channel_registry *registry, struct channel *channel, uint64_t now_ns);

/* For a channel that gets no more records: drops the cursors that are at its end. */
void registry_drop_finished(struct channel *channel);

/* Frees what retired channels no longer need. Returns whether some still hold records. */
bool registry_sweep(struct channel_registry *registry, uint64_t now_ns);

/* An empty list of patterns matches every name. */
bool registry_name_matches(const struct strv *patterns, const char *name);

/*
 * Takes ownership of patterns. The reader follows each listed channel that matches one, now and
 * later, and gets notices.
 */
int registry_subscribe(struct channel_registry *registry, struct reader *reader,
		       struct strv *patterns);

/*
 * Call it after reader->creds has changed. It drops and adds cursors to match the channels' ACLs.
 */
void registry_recheck_acls(struct channel_registry *registry, struct reader *reader);

/* Takes ownership of notice, and queues it for each subscribed reader after the records so far. */
void registry_add_notice(struct channel_registry *registry, struct notice *notice);

/* Has the next registry_flush() call the reader's ready(). */
void registry_mark_ready(struct channel_registry *registry, struct reader *reader);

/* Calls ready() of each reader that has something new. */
void registry_flush(struct channel_registry *registry);
