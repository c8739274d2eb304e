/* What a change does to one subscription. The calls come in this order, each on its thread. */
#pragma once

#include <assert.h>

#include "engine/instance.h"
#include "stream/channel_registry.h"

struct evlists {
	struct evlist *main, *companion;
};

struct sub_op {
	struct list link;
	/* One is NULL to add or remove. They are the same to pause or resume. */
	struct instance *from, *to;
	bool keeps_evlists; /* `to` has none, and takes over those of `from` */
	bool pauses;        /* `to` is paused afterwards */
	bool comes_late;    /* what `to` attaches to was there before it */

	struct evlists stops, starts;
	bool was_running, will_run, overlaps, is_exact;
};

/* The version that it leads to, or else the one that it removes. */
static inline const struct instance *sub_op_subject(const struct sub_op *op)
{
	assert(op->to || op->from);
	return op->to ?: op->from;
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
