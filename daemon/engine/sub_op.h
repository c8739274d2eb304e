/* What a change does to one subscription. The calls come in this order, each on its thread. */
#pragma once

#include <assert.h>

#include "engine/instance.h"
#include "stream/channel_registry.h"

struct feeds {
	struct feed *main, *companion;
};

struct step {
	struct list link;
	/* One is NULL to add or remove. They are the same to pause or resume. */
	struct instance *from, *to;
	bool keeps_feeds; /* `to` has none, and takes over those of `from` */
	bool pauses;      /* `to` is paused afterwards */
	bool comes_late;  /* what `to` attaches to was there before it */

	struct feeds stops, starts;
	bool was_running, will_run, overlaps, is_exact;
};

/* The version that it leads to, or else the one that it removes. */
static inline const struct instance *step_subject(const struct step *step)
{
	assert(step->to || step->from);
	return step->to ?: step->from;
}

/* Loop. The last part that can fail. step_abandon() undoes it, also if it failed or never ran. */
int step_attach(struct step *step, struct hub *hub, struct pump *pump, struct error *err);
void step_abandon(struct step *step);

/* Loop. */
void step_commit(struct step *step, uint64_t now_ns);

/* Worker. */
void step_switch(struct step *step);

/* Loop, once stream time has passed the switch. A replaced `from` is left stopped and detached. */
void step_finish(struct step *step, uint64_t now_ns);
