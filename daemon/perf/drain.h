/*
 * Decides when rings are read. It runs passes of the merge while any ring has records, and sleeps
 * otherwise. "Stream time" is the time up to which samples have been delivered.
 *
 * Side-band rings, which tell of forks, execs and mappings, are read first and right up to the
 * present. So all that the kernel has said about a task is known before any of its samples is
 * handled. They never start a pass, unless they are filling up.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/list.h"
#include "perf/merge.h"
#include "perf/wakeup_signal.h"

#define DRAIN_NEVER UINT64_MAX
/* No sample should be put off once it is this old. */
#define DRAIN_WAIT_MAX_NS UINT64_C(250000000)

struct drain;

/* How soon a ring needs the next pass, from the least urgent up. */
enum drain_need {
	DRAIN_ASLEEP, /* It is left out of passes until drain_wake(). */
	DRAIN_POLL_SLOWLY,
	DRAIN_POLL,
	DRAIN_BUSY,
};

/* A ring as the drain sees it. */
struct drain_ring {
	struct merge_source source;
	struct list link;
	bool is_sideband;
	/* Starts a pass, and returns whether a record waits. */
	bool (*begin)(struct drain_ring *ring);
	/* Ends it. Records up to limit_ns have been delivered, if the pass got that far. */
	enum drain_need (*end)(struct drain_ring *ring, uint64_t limit_ns);
};

/*
 * A timer in stream time: it fires after the samples up to at_ns, and before any later one. Of
 * samples that were put off, it waits only for those of `group`, which may be NULL.
 */
struct stream_timer {
	struct list link;
	uint64_t at_ns;
	const struct merge_group *group;
	void (*fire)(struct stream_timer *timer);
};

struct drain_hooks {
	/* A batch of samples or timers has been handled. */
	void (*flush)(void *userdata);
	/* A pass has ended. No sample older than oldest_ns is left, not even one that was put off.
	 */
	void (*passed)(void *userdata, uint64_t oldest_ns);
	void *userdata;
};

int drain_new(struct event_base *base, const struct drain_hooks *hooks, struct drain **ret,
	      struct error *err);
void drain_free(struct drain *drain);
struct event_base *drain_base(const struct drain *drain);
struct signal_watch *drain_signals(struct drain *drain);

/* None of these three may be called while a record is being delivered. A timer may call them. */
int drain_add(struct drain *drain, struct drain_ring *ring);
void drain_remove(struct drain *drain, struct drain_ring *ring);
/* Delivers all side-band records up to the present. */
void drain_sideband(struct drain *drain);

/* The ring may have a record. It is included in passes, and one follows soon. */
void drain_wake(struct drain *drain, struct drain_ring *ring);

/* The ring is filling, so a pass follows at once. */
void drain_hurry(struct drain *drain, struct drain_ring *ring);

/* What a sample was put off for has happened. Without this call, it is retried each millisecond. */
void drain_retry(struct drain *drain);

/* The time of the oldest sample that the last pass put off, or DRAIN_NEVER. */
uint64_t drain_waiting_ns(const struct drain *drain);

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
