/* Adds up the rings that a transaction would map, and fits them to the limits. For the worker. */
#pragma once

#include "engine/memory_limits.h"
#include "engine/subscription.h"

/* A version of a subscription that has been built, and is yet to be opened. */
struct planned_sub {
	struct list link;
	struct subscription *from, *to;
	bool keeps_evlist; /* The evlist of `from` would do. */
};

struct memory_plan {
	struct memory_limit limits[LIMIT_KIND_COUNT];
	const struct list *running; /* subscriptions */
	struct list candidates;
	size_t freed_bytes; /* of the evlists of subscriptions that are being removed */
	bool is_load;       /* The budget may be a new one. */
	size_t rings_before;
};

/*
 * Shrinks the candidates' default rings as far as needed, with a warning. If they still do not fit,
 * it returns -EPERM for the lock limit or else -ENOBUFS, and the largest candidate or NULL.
 */
int memory_plan_fit(struct memory_plan *plan, struct planned_sub **ret_largest, struct error *err);

/* How much of every limit is left for further rings, after those that were opened since. */
size_t memory_plan_room(const struct memory_plan *plan);
