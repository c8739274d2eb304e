#include "engine/plan.h"

#include "base/log.h"
#include "base/memory.h"

static bool is_hosts_fault(int code)
{
	return code == -EACCES || code == -EPERM || code == -EMFILE || code == -ENFILE ||
	       code == -ENOMEM || code == -ENOSYS || code == -ENODEV || code == -ENOSPC ||
	       code == -EIO;
}

void plan_refuse(struct transaction *txn, enum engine_result result, const struct error *err)
{
	txn->request.result = txn->request.result ?: result;
	config_errors_append(&txn->request.errors, err);
}

void plan_fail(struct transaction *txn, int code, const struct error *err)
{
	if (code == -ENOBUFS && txn->request.kind == ENGINE_TRACE)
		plan_refuse(txn, ENGINE_PAST_LIMIT, err);
	else
		plan_refuse(txn, is_hosts_fault(code) ? ENGINE_FAILED : ENGINE_REFUSED, err);
}

void plan_fail_part(struct transaction *txn, int code, const struct error *err)
{
	if (txn->request.is_best_effort)
		config_errors_append(&txn->request.errors, err);
	else
		plan_fail(txn, code, err);
}

/* Each new version is in the list of unused ones until an operation takes it. */
struct sub_op *plan_add_op(struct transaction *txn, struct subscription *from,
			   struct subscription *to)
{
	struct sub_op *op = malloc(sizeof(*op));
	struct error err;

	if (!op) {
		plan_fail(txn, error_no_memory(&err), &err);
		return NULL;
	}
	*op = (struct sub_op){
		.from = from, .to = to, .keeps_evlist = to == from, .pauses = to && to->is_paused
	};
	if (to && to != from)
		list_remove(&to->link);
	list_append(&txn->ops, &op->link);
	return op;
}

static int prepare(struct transaction *txn, struct spec *spec, const struct subscription *from,
		   struct subscription **ret, struct error *err)
{
	struct tracer tracer = from ? from->tracer : txn->request.tracer;

	*ret = NULL;

	int r = spec ? subscription_new(spec, tracer, from, &txn->engine->runtime, ret, err)
		     : error_no_memory(err);
	if (*ret)
		list_append(&txn->unused, &(*ret)->link);
	return r;
}

static bool has_same_spec_and_acl(const struct subscription *a, const struct subscription *b)
{
	return spec_equal(a->spec, b->spec) && acl_equal(&a->acl, &b->acl);
}

/* The first failure gives a warning and the gaps; later ones are quiet. */
static void put_off_reopening(struct transaction *txn, struct subscription *sub, int code,
			      const struct error *err)
{
	const char *name = sub->spec->name;

	if (!sub->failed_to_reopen) {
		log_about(LOG_WARNING, name, "%s misses events, and cannot be opened again: %s",
			  name, err->message);

		struct sub_op *op = plan_add_op(txn, sub, sub);

		if (op)
			op->missed_hits = true;
	}
	sub->failed_to_reopen = true;
	if (is_hosts_fault(code) || code == -ENOBUFS) {
		txn->wants_retry = true;
		sub->sources.stamp = 0;
	}
}

/* from is the version that runs, if the one that has failed asks for the same. */
static void fail_version(struct transaction *txn, struct subscription *from, int code,
			 const struct error *err)
{
	if (from && txn->request.kind == ENGINE_FOLLOW_HOST)
		put_off_reopening(txn, from, code, err);
	else if (from)
		log_about(LOG_WARNING, from->spec->name, "%s stays as it is: %s", from->spec->name,
			  err->message);
	else
		plan_fail_part(txn, code, err);
}

static struct subscription *if_unchanged(struct subscription *from, const struct spec *spec)
{
	return from && (!spec || spec_equal(spec, from->spec)) ? from : NULL;
}

void plan_version(struct transaction *txn, struct spec *spec, struct subscription *from)
{
	struct subscription *unchanged = if_unchanged(from, spec), *to;
	struct planned_sub *planned = NULL;
	struct error err;

	int r = prepare(txn, spec, from, &to, &err);
	if (r == 0 && !(planned = malloc(sizeof(*planned))))
		r = error_no_memory(&err);
	if (!planned) {
		fail_version(txn, unchanged, r, &err);
		return;
	}
	*planned = (struct planned_sub){
		.from = from, .to = to, .keeps_evlist = from && subscription_fits_evlist(to, from)
	};
	list_append(&txn->memory.candidates, &planned->link);
}

static bool give_up_slots(struct subscription *sub)
{
	for (size_t i = 0; sub && sub->evlist && i < sub->sources.count; i++)
		sub->gives_up_slots |=
			(sub->sources.items[i].source.traits & SOURCE_TAKES_SLOT) != 0;
	return sub && sub->gives_up_slots;
}

/*
 * A breakpoint holds its slot from the open to the close, so the old and the new may not fit at
 * once. Returns whether the transaction has to start over, after those that it replaces are closed.
 */
static bool ask_for_slots(struct transaction *txn)
{
	if (txn->is_second_try)
		return false;
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		txn->needs_slots |= !op->keeps_evlist && give_up_slots(op->from);
	LIST_EACH(struct planned_sub, planned, &txn->memory.candidates, link)
		txn->needs_slots |= !planned->keeps_evlist && give_up_slots(planned->from);
	if (txn->needs_slots)
		txn->request.result = ENGINE_FAILED;
	return txn->needs_slots;
}

/* Returns r, unless the subscription is optional and has only found no slot. It then waits. */
static int excuse_lack_of_slots(const struct subscription *sub, int r, const struct error *err)
{
	if (r != -ENOSPC || !sub->spec->optional)
		return r;
	log_about(LOG_WARNING, sub->spec->name, "%s waits for a reload: %s", sub->spec->name,
		  err->message);
	return 0;
}

/* Adds the operation that leads to the version, unless there is nothing to do. */
static void open_version(struct transaction *txn, const struct planned_sub *planned)
{
	struct subscription *from = planned->from, *to = planned->to;
	struct error err;

	int r = planned->keeps_evlist ? 0 : subscription_open(to, &err);
	if (r == -ENOSPC && ask_for_slots(txn))
		return;
	if ((r = excuse_lack_of_slots(to, r, &err)) < 0) {
		fail_version(txn, if_unchanged(from, to->spec), r, &err);
		return;
	}

	bool has_same_cgroup = from && from->scope.cgroup.id == to->scope.cgroup.id;
	bool both_wait = from && !from->evlist && !to->evlist;
	bool is_same = from && has_same_spec_and_acl(to, from);
	struct sub_op *op = is_same && has_same_cgroup && (planned->keeps_evlist || both_wait)
				    ? NULL
				    : plan_add_op(txn, from, to);

	if (op) {
		op->keeps_evlist = planned->keeps_evlist;
		op->missed_hits = is_same && (!from->evlist || !subscription_fits_evlist(to, from));
	}
}

static void check_version(struct transaction *txn, struct subscription *sub)
{
	struct error err;

	int r = txn->cannot_open ? 0 : subscription_try(sub, &err);
	if ((r = excuse_lack_of_slots(sub, r, &err)) < 0) {
		plan_fail(txn, r, &err);
		return;
	}
	subscription_log_filters(sub);
	if (!txn->cannot_open)
		subscription_log_warnings(sub);
}

void plan_fit_memory(struct transaction *txn)
{
	struct memory_plan *memory = &txn->memory;
	struct planned_sub *largest;
	struct error err;
	int r;

	memory_limits_read(memory->limits, txn->max_memory,
			   cpuset_count(&txn->engine->runtime.online));
	memory->running = &txn->engine->subscriptions;
	memory->is_load = txn->request.kind == ENGINE_LOAD;
	if (txn->cannot_open)
		memory->limits[LIMIT_LOCKED].bytes = SIZE_MAX;
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		if (!op->to && op->from->evlist)
			memory->freed_bytes += evlist_memory(op->from->evlist);
	while ((r = memory_plan_fit(memory, &largest, &err)) < 0) {
		if (!largest ||
		    (!txn->request.is_best_effort && txn->request.kind != ENGINE_FOLLOW_HOST)) {
			plan_fail(txn, r, &err);
			return;
		}
		error_prefix(&err, r, "%s is left out: ", largest->to->spec->name);
		fail_version(txn, largest->from, r, &err);
		list_remove(&largest->link);
		free(largest);
	}
	txn->budget_before = memory_budget();
	memory_set_budget(MAX(txn->budget_before, memory->limits[LIMIT_BUDGET].bytes));
}

void plan_open_versions(struct transaction *txn)
{
	LIST_EACH(struct planned_sub, planned, &txn->memory.candidates, link) {
		if (txn->request.kind == ENGINE_CHECK)
			check_version(txn, planned->to);
		else if (txn->request.result == ENGINE_DONE)
			open_version(txn, planned);
		list_remove(&planned->link);
		free(planned);
	}
}
