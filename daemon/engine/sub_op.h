/* What a transaction does to one subscription. The calls come in this order, each on its thread. */
#pragma once

#include <assert.h>

#include "engine/subscription.h"

struct sub_op {
	struct list link;
	/* One is NULL to add or remove. They are the same to pause or resume. */
	struct subscription *from, *to;
	bool keeps_evlist; /* `to` has none, and takes over that of `from`. */
	bool pauses;       /* `to` is paused afterwards. */
	bool missed_hits; /* What `to` attaches to was there before it, so hits have been missed. */

	struct evlist *stops, *starts;
	bool was_running, will_run, overlaps, is_exact;
};

/* The version that it leads to, or else the one that it removes. */
static inline const struct subscription *sub_op_subscription(const struct sub_op *op)
{
	assert(op->to || op->from);
	return op->to ?: op->from;
}

/* The evlist that `to` will have, or NULL. */
static inline struct evlist *sub_op_evlist(const struct sub_op *op)
{
	const struct subscription *owner = op->keeps_evlist ? op->from : op->to;

	return owner ? owner->evlist : NULL;
}

/* Loop. The last part that can fail. sub_op_abandon() undoes it, also if it failed or never ran. */
int sub_op_attach(struct sub_op *op, struct channel_registry *registry, struct drain *drain,
		  struct error *err);
void sub_op_abandon(struct sub_op *op);

/* Loop. */
void sub_op_commit(struct sub_op *op, uint64_t now_ns);

/* Worker. */
void sub_op_switch(struct sub_op *op);

/* Loop, once stream time has passed the switch. A replaced `from` is left stopped and detached. */
void sub_op_finish(struct sub_op *op, uint64_t now_ns);
