/*
 * Every alteration of the running subscriptions is a change. Changes take turns, and each goes
 * through the same phases:
 *
 *	worker: plan     read, compile, compare and open; all that is opened stays disabled
 *	loop:   commit   the last chance to fail, which leaves everything as it was
 *	worker: switch   enable the new events and disable the old
 *	loop:   finish   once stream time has passed the switch; then `done` is called
 *	worker: close    what was replaced, or was opened in vain
 */
#pragma once

#include "config/config.h"
#include "engine/engine.h"

enum transaction_kind {
	TRANSACTION_LOAD,    /* the config; or `config`, if that is given */
	TRANSACTION_CHECK,   /* the same, but nothing is started */
	TRANSACTION_TRACE,   /* each subscription in `config`, for `tracer` */
	TRANSACTION_UNTRACE, /* all traces of `tracer` */
	TRANSACTION_PAUSE,   /* `name` */
	TRANSACTION_RESUME,
	TRANSACTION_FOLLOW_HOST,
	TRANSACTION_STOP, /* everything; later changes are dropped */
};

enum transaction_result {
	TRANSACTION_DONE,
	TRANSACTION_REFUSED,    /* what it asks for is wrong */
	TRANSACTION_FAILED,     /* the host stands in the way */
	TRANSACTION_PAST_LIMIT, /* of traces */
	TRANSACTION_NO_SUCH_NAME,
};

struct transaction {
	enum transaction_kind kind;
	struct config *config; /* the change frees it */
	struct tracer tracer;
	char name[SPEC_NAME_MAX + 1];
	unsigned host_changes; /* HOST_* */

	/* It may be NULL. It can read the outcome, and comes before any record of a new
	 * subscription. */
	void (*done)(const struct transaction *transaction);
	void *userdata;

	/* The outcome. */
	enum transaction_result result;
	struct strv errors;
	struct list ops;
	struct notice *notice; /* of a reload that was done */

	/* The rest is private. */
	struct list link;
	struct engine *engine;
	struct job job;
	struct stream_timer timer;
	struct settings settings;
	size_t traces_before;
	struct evlist *new_task_evlist, *old_task_evlist;
	struct list waste; /* instances */
	bool wants_retry;
};

/*
 * Queues a copy of the given change, of which only the first members are set. Takes its config,
 * even when it returns -ENOMEM or, after TRANSACTION_STOP, -ESHUTDOWN.
 */
int transaction_submit(struct engine *engine, const struct transaction *wanted);

/* The last change in the queue, if it is of this kind and has not begun. */
struct transaction *transaction_find_waiting(const struct engine *engine,
					     enum transaction_kind kind);

void transaction_follow_host(struct engine *engine, unsigned what);

/* Appends its errors, one a line. */
void transaction_put_errors(const struct transaction *transaction, struct text *out);
