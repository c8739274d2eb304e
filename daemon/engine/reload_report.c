#include "engine/reload_report.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/sub_op.h"

static void log_op(const struct transaction *txn, const struct sub_op *op)
{
	const char *name = sub_op_subscription(op)->spec->name;

	if (op->to && op->to != op->from)
		subscription_log_warnings(op->to);
	if (txn->request.kind == ENGINE_FOLLOW_HOST && op->to != op->from && op->will_run)
		log_about(LOG_INFO, name, "%s: attached afresh, since %s", name,
			  cpuset_count(&op->from->stale) ? "a CPU has come online"
							 : "what it watches has appeared");
}

static void announce_failure(struct transaction *txn)
{
	CLEANUP(text_clear) struct text reason = { 0 };

	txn->engine->status.failed_reloads++;
	log_error("the reload failed, and nothing has changed");
	engine_request_put_errors(&txn->request, &reason);

	struct notice *notice = notice_new(NOTICE_FAILED_RELOAD, reason.data ?: "", 0);

	if (notice)
		registry_add_notice(&txn->engine->registry, notice);
}

static void announce_reload(struct transaction *txn)
{
	size_t count = 0, added = 0, removed = 0;

	LIST_EACH(struct sub_op, op, &txn->ops, link) {
		count++;
		added += !op->from;
		removed += !op->to;
	}
	txn->engine->status.reloads++;
	log_info("reloaded: %zu added, %zu changed, %zu removed", added, count - added - removed,
		 removed);

	struct notice *notice = txn->request.notice = notice_new(NOTICE_RELOAD, NULL, count);

	if (!notice)
		return;
	LIST_EACH(struct sub_op, op, &txn->ops, link) {
		struct sub_change *change = &notice->changes[notice->count++];

		snprintf(change->name, sizeof(change->name), "%s",
			 sub_op_subscription(op)->spec->name);
		if ((change->existed = op->from))
			change->before = op->from->acl;
		if ((change->exists = op->to))
			change->after = op->to->acl;
	}
	registry_add_notice(&txn->engine->registry, notice);
}

/* Only a best-effort start is done and has errors too. */
static void note_start_errors(struct transaction *txn)
{
	struct strv *errors = &txn->engine->status.start_errors;

	strv_clear(errors);
	strv_add_all(errors, &txn->request.errors);
	STRV_EACH(message, errors)
		log_error("%s", message);
	if (errors->count)
		log_error("DEGRADED: running without the parts of the config that have errors; "
			  "mend them, then reload");
}

void reload_report_publish(struct transaction *txn)
{
	bool is_reload = txn->request.kind == ENGINE_LOAD && txn->engine->status.is_loaded;

	if (is_reload)
		txn->engine->status.last_reload_failed = txn->request.result != ENGINE_DONE;
	if (txn->request.result == ENGINE_DONE) {
		if (txn->request.kind == ENGINE_LOAD)
			note_start_errors(txn);
		LIST_EACH(struct sub_op, op, &txn->ops, link)
			log_op(txn, op);
		if (is_reload)
			announce_reload(txn);
		return;
	}
	/* A mistake in a request is its sender's business. */
	if (txn->request.kind == ENGINE_LOAD || txn->request.kind == ENGINE_CHECK ||
	    txn->request.kind == ENGINE_FOLLOW_HOST)
		STRV_EACH(message, &txn->request.errors)
			log_error("%s", message);
	if (is_reload)
		announce_failure(txn);
}
