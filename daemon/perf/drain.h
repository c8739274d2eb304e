/*
 * Decides when rings are drained. It runs passes of the merge while any ring has records and
 * sleeps otherwise. "Stream time" is the time up to which all records have been delivered.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/list.h"
#include "perf/merge.h"

#define DRAIN_NEVER UINT64_MAX

struct drain;

/* How soon a ring needs the next pass, from the least urgent up. */
enum drain_need {
	DRAIN_ASLEEP,  /* leave it out of passes until drain_wake() */
	DRAIN_PASSIVE, /* include it in passes, but start none for it */
	DRAIN_POLL,
	DRAIN_BUSY,
};

/* A ring as the drain sees it. */
struct drain_ring {
	struct merge_source source;
	struct list link;
	/* During a pass: newer records may be put off. DRAIN_NEVER if that would risk a loss. */
	const uint64_t *wait_after_ns;
	/* Starts a pass, and returns whether a record waits. */
	bool (*begin)(struct drain_ring *ring);
	/* Ends it. Records up to limit_ns have been delivered, if the pass got that far. */
	enum drain_need (*end)(struct drain_ring *ring, uint64_t limit_ns);
};

/* A timer in stream time: it fires after all records up to at_ns, and before any later one. */
struct stream_timer {
	struct list link;
	uint64_t at_ns;
	void (*fire)(struct stream_timer *timer);
};

/* flush is called after each batch of records or stream timers. */
int drain_new(struct event_base *base, void (*flush)(void *userdata), void *userdata,
	      struct drain **ret, struct error *err);
void drain_free(struct drain *drain);
struct event_base *drain_base(const struct drain *drain);

/* Neither may be called while a record is being delivered; a stream timer may call them. */
int drain_add(struct drain *drain, struct drain_ring *ring);
void drain_remove(struct drain *drain, struct drain_ring *ring);

/* The rings that are included in passes, by their `link`. */
struct list *drain_watched(struct drain *drain);

/* The ring may have a record. It is included in passes, and one follows soon. */
void drain_wake(struct drain *drain, struct drain_ring *ring);

/* The ring is filling, so a pass follows at once. */
void drain_hurry(struct drain *drain, struct drain_ring *ring);

/* What a record was put off for has happened. Without this call, it is retried each millisecond. */
void drain_retry(struct drain *drain);

/* Whether the last two passes both had records, so that more are likely. */
bool drain_is_ticking(const struct drain *drain);

void stream_timer_init(struct stream_timer *timer, void (*fire)(struct stream_timer *timer));
void stream_timer_set(struct stream_timer *timer, struct drain *drain, uint64_t at_ns);

static inline bool stream_timer_is_set(const struct stream_timer *timer)
{
	return !list_empty(&timer->link);
}

static inline void stream_timer_cancel(struct stream_timer *timer)
{
	list_remove(&timer->link);
}
