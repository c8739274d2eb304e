/*
 * The side-band evlists that feed the tracker, shared by all subscriptions: one for tasks, one for
 * changes of ids, namespaces and cgroups, and one for each scope in which execs and mappings are
 * wanted. A transaction brings the set in line with what its subscriptions need, by these calls in
 * this order.
 */
#pragma once

#include "engine/memory_plan.h"

struct sideband_set {
	struct list running, opened, retired;
	bool is_stale; /* A CPU has come online since the running ones were opened. */
	/* As planned: */
	unsigned attrs, restarted;
	bool keeps_cgroups, preloads_all;
};

void sideband_set_init(struct sideband_set *set);

/* Worker. Call the first for each subscription that will have rings, and then the second. */
int sideband_set_want(struct sideband_set *set, struct subscription *sub, bool will_run);
int sideband_set_open(struct sideband_set *set, struct runtime *runtime,
		      const struct memory_plan *memory, struct error *err);

/* Loop. sideband_set_abandon() undoes all so far, also if that failed or never ran. */
int sideband_set_attach(struct sideband_set *set, struct runtime *runtime, struct error *err);
void sideband_set_abandon(struct sideband_set *set);

/* Worker. Enables the new evlists. The old ones run on, for the last samples of subscriptions. */
void sideband_set_enable(struct sideband_set *set);

/* Loop. */
void sideband_set_begin_following(struct sideband_set *set, struct tracker *tracker);
void sideband_set_retire_old(struct sideband_set *set, struct runtime *runtime);

/* Worker. Returns whether there were any, whose probes may now be unused. */
bool sideband_set_close_retired(struct sideband_set *set);
