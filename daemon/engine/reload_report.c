#include "engine/reload_report.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/sub_op.h"

static void log_op(const struct transaction *transaction, const struct sub_op *op)
{
	const char *name = sub_op_subject(op)->spec->name;

	if (op->to && op->to != op->from)
		subscription_log_warnings(op->to);
	if (transaction->request.kind == ENGINE_FOLLOW_HOST && op->to != op->from && op->will_run)
		log_about(LOG_INFO, name, "%s: attached afresh, since %s", name,
			  cpuset_count(&op->from->stale) ? "a CPU has come online"
							 : "what it watches has appeared");
}

static void announce_failure(struct transaction *transaction)
{
	CLEANUP(text_clear) struct text reason = { 0 };

	transaction->engine->status.failed_reloads++;
	log_error("the reload failed, and nothing has changed");
	engine_request_put_errors(&transaction->request, &reason);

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
	transaction->engine->status.reloads++;
	log_info("reloaded: %zu added, %zu changed, %zu removed", added, count - added - removed,
		 removed);

	struct notice *notice = transaction->request.notice =
		notice_new(NOTICE_RELOAD, NULL, count);

	if (!notice)
		return;
	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		struct amendment *amendment = &notice->amendments[notice->count++];

		snprintf(amendment->name, sizeof(amendment->name), "%s",
			 sub_op_subject(op)->spec->name);
		if ((amendment->existed = op->from))
			amendment->before = op->from->acl;
		if ((amendment->exists = op->to))
			amendment->after = op->to->acl;
	}
	registry_announce(&transaction->engine->registry, notice);
}

void reload_report_publish(struct transaction *transaction)
{
	bool is_reload =
		transaction->request.kind == ENGINE_LOAD && transaction->engine->status.is_loaded;

	if (is_reload)
		transaction->engine->status.last_reload_failed =
			transaction->request.result != ENGINE_DONE;
	if (transaction->request.result == ENGINE_DONE) {
		LIST_EACH(struct sub_op, op, &transaction->ops, link)
			log_op(transaction, op);
		if (is_reload)
			announce_reload(transaction);
		return;
	}
	/* A mistake in a request is its sender's business. */
	if (transaction->request.kind == ENGINE_LOAD || transaction->request.kind == ENGINE_CHECK ||
	    transaction->request.kind == ENGINE_FOLLOW_HOST)
		STRV_EACH(message, &transaction->request.errors)
			log_error("%s", message);
	if (is_reload)
		announce_failure(transaction);
}
