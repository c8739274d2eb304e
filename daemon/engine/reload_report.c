#include "engine/reload_report.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/sub_op.h"

static void log_step(const struct change *change, const struct step *step)
{
	const char *name = instance_spec(step_subject(step))->name;

	if (step->to && step->to != step->from)
		instance_log_missing(step->to);
	if (change->kind == CHANGE_FOLLOW_HOST && step->to != step->from && step->will_run)
		log_about(LOG_INFO, name, "%s: attached afresh, since %s", name,
			  cpuset_count(&step->from->stale) ? "a CPU has come online"
							   : "what it watches has appeared");
}

static void announce_failure(struct change *change)
{
	CLEANUP(text_clear) struct text reason = { 0 };

	change->engine->failed_reloads++;
	log_error("the reload failed, and nothing has changed");
	change_put_errors(change, &reason);

	struct notice *notice = notice_new(NOTICE_FAILED_RELOAD, reason.data ?: "", 0);

	if (notice)
		hub_announce(&change->engine->hub, notice);
}

static void announce_reload(struct change *change)
{
	size_t count = 0, added = 0, removed = 0;

	LIST_EACH(struct step, step, &change->steps, link) {
		count++;
		added += !step->from;
		removed += !step->to;
	}
	change->engine->reloads++;
	log_info("reloaded: %zu added, %zu changed, %zu removed", added, count - added - removed,
		 removed);

	struct notice *notice = change->notice = notice_new(NOTICE_RELOAD, NULL, count);

	if (!notice)
		return;
	LIST_EACH(struct step, step, &change->steps, link) {
		struct amendment *amendment = &notice->amendments[notice->count++];

		snprintf(amendment->name, sizeof(amendment->name), "%s",
			 instance_spec(step_subject(step))->name);
		if ((amendment->existed = step->from))
			amendment->before = step->from->audience;
		if ((amendment->exists = step->to))
			amendment->after = step->to->audience;
	}
	hub_announce(&change->engine->hub, notice);
}

void bulletin_publish(struct change *change)
{
	bool is_reload = change->kind == CHANGE_LOAD && change->engine->is_loaded;

	if (is_reload)
		change->engine->last_reload_failed = change->result != CHANGE_DONE;
	if (change->result == CHANGE_DONE) {
		LIST_EACH(struct step, step, &change->steps, link)
			log_step(change, step);
		if (is_reload)
			announce_reload(change);
		return;
	}
	/* A mistake in a request is its sender's business. */
	if (change->kind == CHANGE_LOAD || change->kind == CHANGE_CHECK ||
	    change->kind == CHANGE_FOLLOW_HOST)
		STRV_EACH(message, &change->errors)
			log_error("%s", message);
	if (is_reload)
		announce_failure(change);
}
