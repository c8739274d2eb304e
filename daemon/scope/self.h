/* Keeps the daemon's own activity out of its subscriptions. */
#pragma once

#include "base/text.h"
#include "base/worker.h"
#include "format/event_format.h"
#include "source/tracefs.h"

#define SELF_THREADS 3

struct self {
	pid_t tids[SELF_THREADS]; /* as tracepoints have them: in the first pid namespace */
	bool in_pid_namespace;
};

/* Call it on the loop's thread, before the loop runs. It waits for both workers. */
int self_learn(struct self *self, struct worker *const workers[SELF_THREADS - 1],
	       struct tracefs *tracefs, struct error *err);

/* Appends a kernel filter that rejects the daemon's hits, and those of client unless that is 0. */
void self_put_filter(const struct self *self, pid_t client, const struct event_format *format,
		     struct text *out);
