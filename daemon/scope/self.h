/* Keeps the daemon's own activity out of its subscriptions. */
#pragma once

#include "base/text.h"
#include "process/proc_queue.h"
#include "source/source.h"

/* The loop, the worker and the readers of /proc. */
#define SELF_THREADS (2 + PROC_THREADS)

struct self {
	pid_t tids[SELF_THREADS]; /* as tracepoints have them: in the first pid namespace */
	bool in_pid_namespace;
};

/* Call it on the loop's thread, before the loop runs. It waits for both workers. */
int self_learn(struct self *self, struct worker *worker, struct worker *proc_worker,
	       struct tracefs *tracefs, struct error *err);

/* Appends a kernel filter that rejects the daemon's hits, and those of client unless that is 0. */
void self_put_filter(const struct self *self, pid_t client, const struct event_source *source,
		     struct text *out);

/* For signal_generate: appends one that rejects the SIGIO with which the kernel wakes the daemon.
 */
void self_put_signal_filter(const struct self *self, struct text *out);
