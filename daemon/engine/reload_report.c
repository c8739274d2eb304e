#include "engine/reload_report.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/sub_op.h"

static void log_sub_op(const struct transaction *transaction, const struct sub_op *op)
{
	const char *name = instance_spec(sub_op_subject(op))->name;

	if (op->to && op->to != op->from)
		instance_log_missing(op->to);
	if (transaction->kind == TRANSACTION_FOLLOW_HOST && op->to != op->from && op->will_run)
		log_about(LOG_INFO, name, "%s: attached afresh, since %s", name,
			  cpuset_count(&op->from->stale) ? "a CPU has come online"
							 : "what it watches has appeared");
}

static void announce_failure(struct transaction *transaction)
{
	CLEANUP(text_clear) struct text reason = { 0 };

	transaction->engine->failed_reloads++;
	log_error("the reload failed, and nothing has changed");
	transaction_put_errors(transaction, &reason);

	struct notice *notice = notice_new(NOTICE_FAILED_RELOAD, reason.data ?: "", 0);

	if (notice)
		registry_announce(&transaction->engine->registry, notice);
}

static void announce_reload(struct transaction *transaction)
{
	size_t count = 0, added = 0, removed = 0;

	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		count++;
		added += !op->from;
		removed += !op->to;
	}
	transaction->engine->reloads++;
	log_info("reloaded: %zu added, %zu changed, %zu removed", added, count - added - removed,
		 removed);

	struct notice *notice = transaction->notice = notice_new(NOTICE_RELOAD, NULL, count);

	if (!notice)
		return;
	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		struct amendment *amendment = &notice->amendments[notice->count++];

		snprintf(amendment->name, sizeof(amendment->name), "%s",
			 instance_spec(sub_op_subject(op))->name);
		if ((amendment->existed = op->from))
			amendment->before = op->from->acl;
		if ((amendment->exists = op->to))
			amendment->after = op->to->acl;
	}
	registry_announce(&transaction->engine->registry, notice);
}

void reload_report_publish(struct transaction *transaction)
{
	bool is_reload = transaction->kind == TRANSACTION_LOAD && transaction->engine->is_loaded;

	if (is_reload)
		transaction->engine->last_reload_failed = transaction->result != TRANSACTION_DONE;
	if (transaction->result == TRANSACTION_DONE) {
		LIST_EACH(struct sub_op, op, &transaction->ops, link)
			log_sub_op(transaction, op);
		if (is_reload)
			announce_reload(transaction);
		return;
	}
	/* A mistake in a request is its sender's business. */
	if (transaction->kind == TRANSACTION_LOAD || transaction->kind == TRANSACTION_CHECK ||
	    transaction->kind == TRANSACTION_FOLLOW_HOST)
		STRV_EACH(message, &transaction->errors)
			log_error("%s", message);
	if (is_reload)
		announce_failure(transaction);
}
