/*
 * Finds and damps readers that cause their own events, as `tail > file` does on write().
 *
 * Only cause and effect tell such a loop from a busy host, so a busy channel gets a trial: its
 * readers' output is held, and if the events stop, that of one suspect is released. If they then
 * resume, three times in a row, the suspect is damped to one batch a second. Its records are
 * skipped only while each batch causes a larger one.
 */
#pragma once

#include "stream/channel_registry.h"

#define FEEDBACK_NEVER UINT64_MAX

enum trial_phase {
	TRIAL_SETTLE, /* Output is held, and what was sent before still has its effects. */
	TRIAL_QUIET,  /* The events should have stopped. */
	TRIAL_ECHO,   /* The suspect is released, and they should resume. */
};

struct trial {
	enum trial_phase phase;
	unsigned round, growth, windows;
	uint64_t rate; /* events a second, before the trial */
	uint64_t due_ns, window_ns, window_seq;
	uint64_t hold_ns, behind_ns; /* when the round began; when the suspect was last behind */
	uint64_t hold_seq, patience_ns;
	uint64_t waiting, sent; /* the records that it was owed in the last round, and got */
	bool was_losing;
};

struct feedback {
	struct channel_registry *registry;
	struct list held; /* the readers in the trial, the suspect first; empty if there is none */
	struct list damped;
	struct trial trial;
	uint64_t minute_ns;
	unsigned warnings; /* in that minute */
};

void feedback_init(struct feedback *feedback, struct channel_registry *registry);

/* Looks at the channels that have new records. Call it before registry_flush(). */
void feedback_observe(struct feedback *feedback, uint64_t now_ns);

/*
 * Call feedback_advance() once the events up to feedback_due_ns() have been published, and
 * registry_flush() after it.
 */
uint64_t feedback_due_ns(const struct feedback *feedback);
void feedback_advance(struct feedback *feedback, uint64_t due_ns, uint64_t now_ns);

/* Ends the trial and all damping. */
void feedback_release_all(struct feedback *feedback);
