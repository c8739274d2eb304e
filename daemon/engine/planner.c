#include "engine/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/groups.h"
#include "engine/host.h"
#include "engine/sub_op.h"
#include "perf/cpus.h"

static bool is_hosts_fault(int code)
{
	return code == -EACCES || code == -EPERM || code == -EMFILE || code == -ENFILE ||
	       code == -ENOMEM || code == -ENOSYS || code == -ENODEV || code == -ENOSPC ||
	       code == -EIO;
}

void planner_refuse(struct transaction *transaction, enum transaction_result result,
		    const struct error *err)
{
	size_t count = transaction->errors.count;

	transaction->result = transaction->result ?: result;
	if (count <= CONFIG_ERRORS_MAX)
		strv_add(&transaction->errors,
			 count < CONFIG_ERRORS_MAX ? err->message : CONFIG_MORE_ERRORS);
}

static void fail(struct transaction *transaction, int code, const struct error *err)
{
	planner_refuse(transaction, is_hosts_fault(code) ? TRANSACTION_FAILED : TRANSACTION_REFUSED,
		       err);
}

/* A new `to` leaves the waste, where each instance is until a step takes it. */
static struct sub_op *add_sub_op(struct transaction *transaction, struct instance *from,
				 struct instance *to)
{
	struct sub_op *op = malloc(sizeof(*op));
	struct error err;

	if (!op) {
		fail(transaction, error_no_memory(&err), &err);
		return NULL;
	}
	*op = (struct sub_op){
		.from = from, .to = to, .keeps_evlists = to == from, .pauses = to && to->is_paused
	};
	if (to && to != from)
		list_remove(&to->link);
	list_append(&transaction->ops, &op->link);
	return op;
}

static int prepare(struct transaction *transaction, struct spec *spec, const struct instance *from,
		   struct instance **ret, struct error *err)
{
	struct tracer tracer = from ? from->tracer : transaction->tracer;

	*ret = NULL;

	int r = spec ? instance_new(spec, tracer, from, &transaction->engine->runtime, ret, err)
		     : error_no_memory(err);
	if (*ret)
		list_append(&transaction->waste, &(*ret)->link);
	return r;
}

static bool asks_the_same(const struct instance *a, const struct instance *b)
{
	return spec_equal(instance_spec(a), instance_spec(b)) && acl_equal(&a->acl, &b->acl);
}

/* Takes spec, and adds the step from `from` to it unless there is nothing to do. */
static int plan_version(struct transaction *transaction, struct spec *spec, struct instance *from,
			struct error *err)
{
	struct instance *to;

	int r = prepare(transaction, spec, from, &to, err);
	if (r < 0)
		return r;

	bool keeps_evlists = from && instance_fits_evlists(to, from);

	/* After a failure, the rest are only looked at for mistakes of their own. */
	if (!keeps_evlists && transaction->result == TRANSACTION_DONE)
		r = instance_open(to, &transaction->engine->runtime, err);
	instance_settle(to);

	bool both_wait = from && !from->subscription->evlist && !to->subscription->evlist &&
			 from->place.id == to->place.id;
	bool is_same = from && asks_the_same(to, from);

	if (r < 0 || (is_same && (keeps_evlists || both_wait)))
		return r;

	struct sub_op *op = add_sub_op(transaction, from, to);

	if (op) {
		op->keeps_evlists = keeps_evlists;
		op->comes_late = is_same;
	}
	return 0;
}

static void plan_entry(struct transaction *transaction, struct spec *spec)
{
	struct instance *from = engine_find(transaction->engine, spec->name);
	bool is_unchanged = from && spec_equal(spec, instance_spec(from));
	struct error err;

	int r = plan_version(transaction, spec, from, &err);
	if (r < 0 && is_unchanged)
		log_about(LOG_WARNING, instance_spec(from)->name, "%s stays as it is: %s",
			  instance_spec(from)->name, err.message);
	else if (r < 0)
		fail(transaction, r, &err);
}

static void check_entry(struct transaction *transaction, struct spec *spec, bool may_open)
{
	struct instance *instance;
	struct error err;

	int r = prepare(transaction, spec, NULL, &instance, &err);
	if (r == 0 && may_open)
		r = instance_try(instance, &transaction->engine->runtime, &err);
	if (r < 0) {
		fail(transaction, r, &err);
		return;
	}

	const struct source_list *sources = &instance->subscription->sources;

	for (size_t i = 0; i < sources->count; i++)
		log_debug("%s: %s%s%s", instance_spec(instance)->name, source_list_name(sources, i),
			  sources->filters[i] ? ": " : "", sources->filters[i] ?: "");
	if (may_open)
		instance_log_missing(instance);
	instance_settle(instance);
}

static void find_group(struct transaction *transaction, const char *key, const char *name,
		       gid_t *ret)
{
	struct error err;

	int r = groups_find(name, ret, &err);
	if (r < 0)
		fail(transaction, config_locate(transaction->config, key, r, &err), &err);
}

static bool take_config_errors(struct transaction *transaction)
{
	struct error err;

	if (!transaction->config && (transaction->config = config_new()))
		config_read(transaction->config, transaction->engine->config_path);
	if (!transaction->config) {
		fail(transaction, error_no_memory(&err), &err);
		return false;
	}
	if (transaction->config->error_count)
		transaction->result = TRANSACTION_REFUSED;
	strv_add_all(&transaction->errors, &transaction->config->errors);
	return true;
}

static int check_cpus(struct engine *engine, struct error *err)
{
	struct cpuset arrived = { 0 };

	int r = cpus_check(engine->cpus, &engine->runtime.online, &arrived, err);

	engine->task_evlist_is_stale |= engine->task_evlist && cpuset_count(&arrived);
	LIST_EACH(struct instance, instance, &engine->instances, link) {
		const struct spec *spec = instance_spec(instance);
		struct cpuset affected = arrived;

		if (cpuset_count(&spec->cpus) && !spec->until.count)
			cpuset_intersect(&affected, &spec->cpus);
		if (instance->subscription->evlist)
			cpuset_add_all(&instance->stale, &affected);
	}
	return r;
}

static bool is_configured(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->count; i++)
		if (strcmp(config->entries[i].spec->name, name) == 0)
			return true;
	return false;
}

static void plan_load(struct transaction *transaction)
{
	struct engine *engine = transaction->engine;
	bool only_checks = transaction->kind == TRANSACTION_CHECK;
	struct error err;

	if (!take_config_errors(transaction))
		return;

	struct config *config = transaction->config;

	find_group(transaction, "socket_group", config->socket_group,
		   &transaction->settings.socket_group);
	find_group(transaction, "admin_group", config->admin_group,
		   &transaction->settings.admin_group);
	transaction->settings.max_clients = config->max_clients;

	int r = engine->is_loaded ? 0 : check_cpus(engine, &err);
	if (r < 0 && only_checks)
		log_warning("the kernel was not shown the filters: %s", err.message);
	else if (r < 0)
		fail(transaction, r, &err);

	LIST_EACH(struct instance, instance, &engine->instances, link)
		if (!instance->tracer.serial &&
		    !is_configured(config, instance_spec(instance)->name))
			add_sub_op(transaction, instance, NULL);
	for (size_t i = 0; i < config->count && transaction->errors.count <= CONFIG_ERRORS_MAX;
	     i++) {
		struct config_entry *entry = &config->entries[i];

		if (!entry->is_broken && only_checks)
			check_entry(transaction, TAKE(entry->spec), r == 0);
		else if (!entry->is_broken && transaction->result != TRANSACTION_FAILED)
			plan_entry(transaction, TAKE(entry->spec));
	}
}

static void plan_traces(struct transaction *transaction)
{
	struct config *config = transaction->config;
	uint64_t number = transaction->engine->traces_begun;
	struct error err;

	if (transaction->traces_before + config->count > ENGINE_TRACES_MAX) {
		error_set(&err, E2BIG,
			  "more than the limit of %d traces; end one, or use the config",
			  ENGINE_TRACES_MAX);
		planner_refuse(transaction, TRANSACTION_PAST_LIMIT, &err);
	}
	for (size_t i = 0; i < config->count && transaction->result == TRANSACTION_DONE; i++) {
		struct spec *spec = TAKE(config->entries[i].spec);

		memcpy(spec->title, spec->name, sizeof(spec->title));
		snprintf(spec->name, sizeof(spec->name), "trace.%" PRIu64, ++number);
		plan_entry(transaction, spec);
	}
}

static void plan_pause(struct transaction *transaction)
{
	struct instance *instance = engine_find(transaction->engine, transaction->name);
	struct sub_op *op = instance ? add_sub_op(transaction, instance, instance) : NULL;
	struct error err;

	if (op) {
		op->pauses = transaction->kind == TRANSACTION_PAUSE;
	} else if (!instance) {
		error_set(&err, ENOENT, "there is no subscription '%s'", transaction->name);
		planner_refuse(transaction, TRANSACTION_NO_SUCH_NAME, &err);
	}
}

/* The first failure gives a warning and the gaps; later ones are quiet. */
static void put_off_reopening(struct transaction *transaction, struct instance *instance, int code,
			      const struct error *err)
{
	const char *name = instance_spec(instance)->name;

	if (!instance->failed_to_reopen) {
		log_about(LOG_WARNING, name, "%s misses events, and cannot be opened again: %s",
			  name, err->message);
		add_sub_op(transaction, instance, instance);
	}
	instance->failed_to_reopen = true;
	transaction->wants_retry |= is_hosts_fault(code);
}

static void plan_host_changes(struct transaction *transaction)
{
	struct engine *engine = transaction->engine;
	unsigned what = transaction->host_changes;
	struct error err;

	if (what & HOST_CPUS && check_cpus(engine, &err) < 0) {
		log_debug("cannot check the CPUs: %s", err.message);
		transaction->wants_retry = true;
	}
	if (what & HOST_MODULES)
		ksyms_reload(engine->runtime.surroundings.ksyms);
	LIST_EACH(struct instance, instance, &engine->instances, link) {
		const struct spec *spec = instance_spec(instance);

		if (!cpuset_count(&instance->stale) && !(what & HOST_MODULES && spec->optional) &&
		    !(what & HOST_CGROUPS && instance_has_moved(instance, &engine->runtime)))
			continue;

		int r = plan_version(transaction, spec_copy(spec), instance, &err);
		if (r < 0)
			put_off_reopening(transaction, instance, r, &err);
	}
}

static int count_rings(const struct instance *instance)
{
	const struct evlist *evlist = instance ? instance->subscription->evlist : NULL;

	return evlist && evlist_ring_bytes(evlist);
}

/* Task records cost every process on the host a little, so they run only while samples need them.
 */
static void plan_task_evlist(struct transaction *transaction)
{
	struct engine *engine = transaction->engine;
	struct error err;
	int users = 0;

	LIST_EACH(struct instance, instance, &engine->instances, link)
		users += count_rings(instance);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		if (!op->keeps_evlists)
			users += count_rings(op->to) - count_rings(op->from);

	int r = 0;

	if (users && (!engine->task_evlist || engine->task_evlist_is_stale))
		r = witness_open_evlist(&engine->runtime.online, engine->runtime.worker,
					&transaction->new_task_evlist, &err);
	if (r < 0 && engine->task_evlist)
		transaction->wants_retry = true;
	else if (r < 0)
		fail(transaction, r, &err);
	else if (!users || transaction->new_task_evlist)
		transaction->old_task_evlist = engine->task_evlist;
}

void planner_run(struct transaction *transaction)
{
	switch (transaction->kind) {
	case TRANSACTION_LOAD:
	case TRANSACTION_CHECK:
		plan_load(transaction);
		break;
	case TRANSACTION_TRACE:
		plan_traces(transaction);
		break;
	case TRANSACTION_PAUSE:
	case TRANSACTION_RESUME:
		plan_pause(transaction);
		break;
	case TRANSACTION_FOLLOW_HOST:
		plan_host_changes(transaction);
		break;
	case TRANSACTION_UNTRACE:
	case TRANSACTION_STOP:
		LIST_EACH(struct instance, instance, &transaction->engine->instances, link)
			if (transaction->kind == TRANSACTION_STOP ||
			    instance->tracer.serial == transaction->tracer.serial)
				add_sub_op(transaction, instance, NULL);
		break;
	}
	if (transaction->result == TRANSACTION_DONE)
		plan_task_evlist(transaction);
}
