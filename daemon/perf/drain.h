/*
 * Decides when rings are drained. It runs passes of the merge while any ring has records and
 * sleeps otherwise. "Stream time" is the time up to which all records have been delivered.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/list.h"
#include "perf/merge.h"

#define PUMP_NEVER UINT64_MAX

struct pump;

/* How soon a ring needs the next pass, from the least urgent up. */
enum pump_need {
	PUMP_ASLEEP,  /* leave it out of passes until pump_wake() */
	PUMP_PASSIVE, /* include it in passes, but start none for it */
	PUMP_POLL,
	PUMP_BUSY,
};

/* A ring as the pump sees it. */
struct pump_ring {
	struct merge_source source;
	struct list link;
	/* During a pass: newer records may be put off. PUMP_NEVER if that would risk a loss. */
	const uint64_t *wait_after_ns;
	/* Starts a pass, and returns whether a record waits. */
	bool (*begin)(struct pump_ring *ring);
	/* Ends it. Records up to limit_ns have been delivered, if the pass got that far. */
	enum pump_need (*end)(struct pump_ring *ring, uint64_t limit_ns);
};

/* A timer in stream time: it fires after all records up to at_ns, and before any later one. */
struct alarm {
	struct list link;
	uint64_t at_ns;
	void (*fire)(struct alarm *alarm);
};

/* flush is called after each batch of records or alarms. */
int pump_new(struct event_base *base, void (*flush)(void *userdata), void *userdata,
	     struct pump **ret, struct error *err);
void pump_free(struct pump *pump);
struct event_base *pump_base(const struct pump *pump);

/* Neither may be called while a record is being delivered; an alarm may call them. */
int pump_add(struct pump *pump, struct pump_ring *ring);
void pump_remove(struct pump *pump, struct pump_ring *ring);

/* The rings that are included in passes, by their `link`. */
struct list *pump_watched(struct pump *pump);

/* The ring may have a record. It is included in passes, and one follows soon. */
void pump_wake(struct pump *pump, struct pump_ring *ring);

/* The ring is filling, so a pass follows at once. */
void pump_hurry(struct pump *pump, struct pump_ring *ring);

/* What a record was put off for has happened. Without this call, it is retried each millisecond. */
void pump_retry(struct pump *pump);

/* Whether the last two passes both had records, so that more are likely. */
bool pump_is_ticking(const struct pump *pump);

void alarm_init(struct alarm *alarm, void (*fire)(struct alarm *alarm));
void alarm_set(struct alarm *alarm, struct pump *pump, uint64_t at_ns);

static inline bool alarm_is_set(const struct alarm *alarm)
{
	return !list_empty(&alarm->link);
}

static inline void alarm_cancel(struct alarm *alarm)
{
	list_remove(&alarm->link);
}
