/*
 * Reads a brief process's arguments from /proc before it is gone.
 *
 * The kernel leaves a random gap of up to 8 KiB below argv, and its copy of the stack ends at the
 * first page that is not mapped. The larger argv and the environment, the likelier that argv is
 * missing from the copy. So the daemon wakes at each exec, looks at the copy, and reads /proc if it
 * must. Waking costs more than all the rest of an exec. It therefore stops while execs are many and
 * their copies are whole, and it has a budget.
 */
#pragma once

#include "base/strv.h"
#include "filter/filter.h"
#include "perf/evlist.h"
#include "process/tracker.h"

/* All zeros reads nothing. */
struct argv_prefetch {
	struct evlist *evlist;      /* whose exec event wakes the daemon */
	struct predicate **filters; /* A NULL one passes every exec. */
	size_t count;
	unsigned whole_copy_score; /* It rises while waking has not been needed. */
	uint64_t last_exec_ns;
	uint64_t budget_used_until_ns; /* Each wake-up moves this into the future. */
};

/* filters are those of struct tracker_need. It borrows the format of sched_process_exec. */
int argv_prefetch_init(struct argv_prefetch *prefetch, const struct event_format *format,
		       const struct strv *filters);
void argv_prefetch_clear(struct argv_prefetch *prefetch);

void argv_prefetch_note_exec(struct argv_prefetch *prefetch, struct tracker *tracker,
			     struct process *process, const struct sample *exec, bool has_argv);

/* Call it before reading the rings, so that an exec meanwhile is either read or wakes again. */
void argv_prefetch_note_wakeup(struct argv_prefetch *prefetch);
