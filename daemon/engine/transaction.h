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

enum change_kind {
	CHANGE_LOAD,    /* the config; or `config`, if that is given */
	CHANGE_CHECK,   /* the same, but nothing is started */
	CHANGE_TRACE,   /* each subscription in `config`, for `tracer` */
	CHANGE_UNTRACE, /* all traces of `tracer` */
	CHANGE_PAUSE,   /* `name` */
	CHANGE_RESUME,
	CHANGE_FOLLOW_HOST,
	CHANGE_STOP, /* everything; later changes are dropped */
};

enum change_result {
	CHANGE_DONE,
	CHANGE_REFUSED,    /* what it asks for is wrong */
	CHANGE_FAILED,     /* the host stands in the way */
	CHANGE_PAST_LIMIT, /* of traces */
	CHANGE_NO_SUCH_NAME,
};

struct change {
	enum change_kind kind;
	struct config *config; /* the change frees it */
	struct tracer tracer;
	char name[SPEC_NAME_MAX + 1];
	unsigned host_changes; /* HOST_* */

	/* It may be NULL. It can read the outcome, and comes before any record of a new
	 * subscription. */
	void (*done)(const struct change *change);
	void *userdata;

	/* The outcome. */
	enum change_result result;
	struct strv errors;
	struct list steps;
	struct notice *notice; /* of a reload that was done */

	/* The rest is private. */
	struct list link;
	struct engine *engine;
	struct job job;
	struct alarm alarm;
	struct settings settings;
	size_t traces_before;
	struct feed *new_task_feed, *old_task_feed;
	struct list waste; /* instances */
	bool wants_retry;
};

/*
 * Queues a copy of the given change, of which only the first members are set. Takes its config,
 * even when it returns -ENOMEM or, after CHANGE_STOP, -ESHUTDOWN.
 */
int change_submit(struct engine *engine, const struct change *wanted);

/* The last change in the queue, if it is of this kind and has not begun. */
struct change *change_find_waiting(const struct engine *engine, enum change_kind kind);

void change_follow_host(struct engine *engine, unsigned what);

/* Appends its errors, one a line. */
void change_put_errors(const struct change *change, struct text *out);
