#include "engine/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/groups.h"
#include "engine/host_monitor.h"
#include "engine/sub_op.h"
#include "perf/cpus.h"

static bool is_hosts_fault(int code)
{
	return code == -EACCES || code == -EPERM || code == -EMFILE || code == -ENFILE ||
	       code == -ENOMEM || code == -ENOSYS || code == -ENODEV || code == -ENOSPC ||
	       code == -EIO;
}

void planner_refuse(struct transaction *transaction, enum engine_result result,
		    const struct error *err)
{
	size_t count = transaction->request.errors.count;

	transaction->request.result = transaction->request.result ?: result;
	if (count <= CONFIG_ERRORS_MAX)
		strv_add(&transaction->request.errors,
			 count < CONFIG_ERRORS_MAX ? err->message : CONFIG_MORE_ERRORS);
}

static void fail(struct transaction *transaction, int code, const struct error *err)
{
	planner_refuse(transaction, is_hosts_fault(code) ? ENGINE_FAILED : ENGINE_REFUSED, err);
}

/* Each new version is in the list of unused ones until an operation takes it. */
static struct sub_op *add_op(struct transaction *transaction, struct subscription *from,
			     struct subscription *to)
{
	struct sub_op *op = malloc(sizeof(*op));
	struct error err;

	if (!op) {
		fail(transaction, error_no_memory(&err), &err);
		return NULL;
	}
	*op = (struct sub_op){
		.from = from, .to = to, .keeps_evlist = to == from, .pauses = to && to->is_paused
	};
	if (to && to != from)
		list_remove(&to->link);
	list_append(&transaction->ops, &op->link);
	return op;
}

static int prepare(struct transaction *transaction, struct spec *spec,
		   const struct subscription *from, struct subscription **ret, struct error *err)
{
	struct tracer tracer = from ? from->tracer : transaction->request.tracer;

	*ret = NULL;

	int r = spec ? subscription_new(spec, tracer, from, &transaction->engine->runtime, ret, err)
		     : error_no_memory(err);
	if (*ret)
		list_append(&transaction->unused, &(*ret)->link);
	return r;
}

static bool asks_the_same(const struct subscription *a, const struct subscription *b)
{
	return spec_equal(a->spec, b->spec) && acl_equal(&a->acl, &b->acl);
}

/* Takes spec, and adds the operation from `from` to it unless there is nothing to do. */
static int plan_version(struct transaction *transaction, struct spec *spec,
			struct subscription *from, struct error *err)
{
	struct subscription *to;

	int r = prepare(transaction, spec, from, &to, err);
	if (r < 0)
		return r;

	bool keeps_evlist = from && subscription_fits_evlist(to, from);

	/* After a failure, the rest are only looked at for mistakes of their own. */
	if (!keeps_evlist && transaction->request.result == ENGINE_DONE)
		r = subscription_open(to, err);

	bool both_wait = from && !from->evlist && !to->evlist &&
			 from->scope.cgroup.id == to->scope.cgroup.id;
	bool is_same = from && asks_the_same(to, from);

	if (r < 0 || (is_same && (keeps_evlist || both_wait)))
		return r;

	struct sub_op *op = add_op(transaction, from, to);

	if (op) {
		op->keeps_evlist = keeps_evlist;
		op->comes_late = is_same;
	}
	return 0;
}

static void plan_entry(struct transaction *transaction, struct spec *spec)
{
	struct subscription *from = engine_find(transaction->engine, spec->name);
	bool is_unchanged = from && spec_equal(spec, from->spec);
	struct error err;

	int r = plan_version(transaction, spec, from, &err);
	if (r < 0 && is_unchanged)
		log_about(LOG_WARNING, from->spec->name, "%s stays as it is: %s", from->spec->name,
			  err.message);
	else if (r < 0)
		fail(transaction, r, &err);
}

static void check_entry(struct transaction *transaction, struct spec *spec, bool may_open)
{
	struct subscription *sub;
	struct error err;

	int r = prepare(transaction, spec, NULL, &sub, &err);
	if (r == 0 && may_open)
		r = subscription_try(sub, &err);
	if (r < 0) {
		fail(transaction, r, &err);
		return;
	}

	const struct source_list *sources = &sub->sources;

	for (size_t i = 0; i < sources->count; i++)
		log_debug("%s: %s%s%s", sub->spec->name, source_list_name(sources, i),
			  sources->items[i].filter ? ": " : "", sources->items[i].filter ?: "");
	if (may_open)
		subscription_log_warnings(sub);
}

static void find_group(struct transaction *transaction, const char *key, const char *name,
		       gid_t *ret)
{
	struct error err;

	int r = groups_find(name, ret, &err);
	if (r < 0)
		fail(transaction, config_locate(transaction->request.config, key, r, &err), &err);
}

static bool take_config_errors(struct transaction *transaction)
{
	struct error err;

	if (!transaction->request.config && (transaction->request.config = config_new()))
		config_read(transaction->request.config, transaction->engine->config_path);
	if (!transaction->request.config) {
		fail(transaction, error_no_memory(&err), &err);
		return false;
	}
	if (transaction->request.config->error_count)
		transaction->request.result = ENGINE_REFUSED;
	strv_add_all(&transaction->request.errors, &transaction->request.config->errors);
	return true;
}

static int check_cpus(struct engine *engine, struct error *err)
{
	struct cpuset arrived = { 0 };

	int r = cpus_check(engine->cpus, &engine->runtime.online, &arrived, err);

	engine->sideband.is_stale |=
		!list_empty(&engine->sideband.running) && cpuset_count(&arrived);
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link) {
		const struct spec *spec = sub->spec;
		struct cpuset affected = arrived;

		if (cpuset_count(&spec->cpus) && !spec->until.count)
			cpuset_intersect(&affected, &spec->cpus);
		if (sub->evlist)
			cpuset_add_all(&sub->stale, &affected);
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
	bool only_checks = transaction->request.kind == ENGINE_CHECK;
	struct error err;

	if (!take_config_errors(transaction))
		return;

	struct config *config = transaction->request.config;

	find_group(transaction, "socket_group", config->socket_group,
		   &transaction->settings.socket_group);
	find_group(transaction, "admin_group", config->admin_group,
		   &transaction->settings.admin_group);
	transaction->settings.max_clients = config->max_clients;

	int r = engine->status.is_loaded ? 0 : check_cpus(engine, &err);
	if (r < 0 && only_checks)
		log_warning("the kernel was not shown the filters: %s", err.message);
	else if (r < 0)
		fail(transaction, r, &err);

	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		if (!sub->tracer.serial && !is_configured(config, sub->spec->name))
			add_op(transaction, sub, NULL);
	for (size_t i = 0;
	     i < config->count && transaction->request.errors.count <= CONFIG_ERRORS_MAX; i++) {
		struct config_entry *entry = &config->entries[i];

		if (!entry->is_broken && only_checks)
			check_entry(transaction, TAKE(entry->spec), r == 0);
		else if (!entry->is_broken && transaction->request.result != ENGINE_FAILED)
			plan_entry(transaction, TAKE(entry->spec));
	}
}

static void plan_traces(struct transaction *transaction)
{
	struct config *config = transaction->request.config;
	uint64_t number = transaction->engine->traces_begun;
	struct error err;

	if (transaction->traces_before + config->count > ENGINE_TRACES_MAX) {
		error_set(&err, E2BIG,
			  "more than the limit of %d traces; end one, or use the config",
			  ENGINE_TRACES_MAX);
		planner_refuse(transaction, ENGINE_PAST_LIMIT, &err);
	}
	for (size_t i = 0; i < config->count && transaction->request.result == ENGINE_DONE; i++) {
		struct spec *spec = TAKE(config->entries[i].spec);

		memcpy(spec->title, spec->name, sizeof(spec->title));
		snprintf(spec->name, sizeof(spec->name), "trace.%" PRIu64, ++number);
		plan_entry(transaction, spec);
	}
}

static void plan_pause(struct transaction *transaction)
{
	struct subscription *sub = engine_find(transaction->engine, transaction->request.name);
	struct sub_op *op = sub ? add_op(transaction, sub, sub) : NULL;
	struct error err;

	if (op) {
		op->pauses = transaction->request.kind == ENGINE_PAUSE;
	} else if (!sub) {
		error_set(&err, ENOENT, "there is no subscription '%s'", transaction->request.name);
		planner_refuse(transaction, ENGINE_NO_SUCH_NAME, &err);
	}
}

/* The first failure gives a warning and the gaps; later ones are quiet. */
static void put_off_reopening(struct transaction *transaction, struct subscription *sub, int code,
			      const struct error *err)
{
	const char *name = sub->spec->name;

	if (!sub->failed_to_reopen) {
		log_about(LOG_WARNING, name, "%s misses events, and cannot be opened again: %s",
			  name, err->message);
		add_op(transaction, sub, sub);
	}
	sub->failed_to_reopen = true;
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
		ksyms_reload(engine->runtime.ksyms);
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link) {
		const struct spec *spec = sub->spec;

		if (!cpuset_count(&sub->stale) && !(what & HOST_MODULES && spec->optional) &&
		    !(what & HOST_CGROUPS &&
		      scope_has_moved(&sub->scope, spec, engine->runtime.inotify_fd)))
			continue;

		int r = plan_version(transaction, spec_copy(spec), sub, &err);
		if (r < 0)
			put_off_reopening(transaction, sub, r, &err);
	}
}

static bool is_touched(const struct transaction *transaction, const struct subscription *sub)
{
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		if (op->from == sub)
			return true;
	return false;
}

/* Side-band records cost every process on the host a little, so they run only while needed. */
static void plan_sideband(struct transaction *transaction)
{
	struct engine *engine = transaction->engine;
	struct sideband_set *set = &engine->sideband;
	enum engine_request_kind kind = transaction->request.kind;
	struct error err;
	int r = 0;

	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		if (sub->evlist && sub->config.ring_bytes && !is_touched(transaction, sub))
			r = r ?: sideband_set_want(set, sub, !sub->is_paused);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		if (sub_op_evlist(op) && op->to->config.ring_bytes)
			r = r ?: sideband_set_want(set, op->to, !op->pauses);
	r = r < 0 ? error_no_memory(&err) : sideband_set_open(set, &engine->runtime, &err);
	if (r < 0 && (kind == ENGINE_LOAD || kind == ENGINE_TRACE || kind == ENGINE_RESUME))
		fail(transaction, r, &err);
	else if (r < 0)
		transaction->keeps_sideband = transaction->wants_retry = true;
}

void planner_run(struct transaction *transaction)
{
	switch (transaction->request.kind) {
	case ENGINE_LOAD:
	case ENGINE_CHECK:
		plan_load(transaction);
		break;
	case ENGINE_TRACE:
		plan_traces(transaction);
		break;
	case ENGINE_PAUSE:
	case ENGINE_RESUME:
		plan_pause(transaction);
		break;
	case ENGINE_FOLLOW_HOST:
		plan_host_changes(transaction);
		break;
	case ENGINE_UNTRACE:
	case ENGINE_STOP:
		LIST_EACH(struct subscription, sub, &transaction->engine->subscriptions, link)
			if (transaction->request.kind == ENGINE_STOP ||
			    sub->tracer.serial == transaction->request.tracer.serial)
				add_op(transaction, sub, NULL);
		break;
	}
	if (transaction->request.result == ENGINE_DONE && transaction->request.kind != ENGINE_CHECK)
		plan_sideband(transaction);
}
