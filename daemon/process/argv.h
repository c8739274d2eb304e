/* A process's raw arguments, which all subscriptions share, and each one's redacted form of them.
 */
#pragma once

#include "process/cmdline.h"
#include "process/proc_queue.h"

struct argv {
	struct ref ref;
	struct blob *raw;
	bool is_whole;
	struct argv_form *forms;
};

/* One subscription's `redact`. Its owner sets is_retired before dropping it. */
struct redaction {
	struct ref ref;
	struct redactor *redactor; /* NULL without `redact` */
	bool is_retired;
};

/* Returns NULL without memory. */
struct argv *argv_new(const char *raw, size_t size, bool is_whole);

int redaction_new(const struct strv *patterns, struct redaction **ret, struct error *err);

/*
 * Loop. Gives the arguments as they may be published; argv keeps them. Long ones are redacted by a
 * job on queue. Until that is done they are unknown, and it returns true if waiting is worthwhile.
 */
bool argv_get_cmdline(struct argv *argv, struct redaction *redaction, struct proc_queue *queue,
		      struct cmdline *ret);
