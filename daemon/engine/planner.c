#include "engine/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/groups.h"
#include "engine/host_monitor.h"
#include "engine/probe_monitor.h"
#include "engine/sub_op.h"
#include "perf/cpus.h"
#include "source/dynamic_event.h"

static bool is_hosts_fault(int code)
{
	return code == -EACCES || code == -EPERM || code == -EMFILE || code == -ENFILE ||
	       code == -ENOMEM || code == -ENOSYS || code == -ENODEV || code == -ENOSPC ||
	       code == -EIO;
}

void planner_refuse(struct transaction *txn, enum engine_result result, const struct error *err)
{
	size_t count = txn->request.errors.count;

	txn->request.result = txn->request.result ?: result;
	if (count <= CONFIG_ERRORS_MAX)
		strv_add(&txn->request.errors,
			 count < CONFIG_ERRORS_MAX ? err->message : CONFIG_MORE_ERRORS);
}

static void fail(struct transaction *txn, int code, const struct error *err)
{
	planner_refuse(txn, is_hosts_fault(code) ? ENGINE_FAILED : ENGINE_REFUSED, err);
}

/* Each new version is in the list of unused ones until an operation takes it. */
static struct sub_op *add_op(struct transaction *txn, struct subscription *from,
			     struct subscription *to)
{
	struct sub_op *op = malloc(sizeof(*op));
	struct error err;

	if (!op) {
		fail(txn, error_no_memory(&err), &err);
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

static bool asks_the_same(const struct subscription *a, const struct subscription *b)
{
	return spec_equal(a->spec, b->spec) && acl_equal(&a->acl, &b->acl);
}

/* Takes spec, and adds the operation from `from` to it unless there is nothing to do. */
static int plan_version(struct transaction *txn, struct spec *spec, struct subscription *from,
			struct error *err)
{
	struct subscription *to;

	int r = prepare(txn, spec, from, &to, err);
	if (r < 0)
		return r;

	bool keeps_evlist = from && subscription_fits_evlist(to, from);

	/* After a failure, the rest are only looked at for mistakes of their own. */
	if (!keeps_evlist && txn->request.result == ENGINE_DONE)
		r = subscription_open(to, err);

	bool both_wait = from && !from->evlist && !to->evlist &&
			 from->scope.cgroup.id == to->scope.cgroup.id;
	bool is_same = from && asks_the_same(to, from);

	if (r < 0 || (is_same && (keeps_evlist || both_wait)))
		return r;

	struct sub_op *op = add_op(txn, from, to);

	if (op) {
		op->keeps_evlist = keeps_evlist;
		op->comes_late = is_same;
	}
	return 0;
}

static void plan_entry(struct transaction *txn, struct spec *spec)
{
	struct subscription *from = engine_find(txn->engine, spec->name);
	bool is_unchanged = from && spec_equal(spec, from->spec);
	struct error err;

	int r = plan_version(txn, spec, from, &err);
	if (r < 0 && is_unchanged)
		log_about(LOG_WARNING, from->spec->name, "%s stays as it is: %s", from->spec->name,
			  err.message);
	else if (r < 0)
		fail(txn, r, &err);
}

static void check_entry(struct transaction *txn, struct spec *spec, bool may_open)
{
	struct subscription *sub;
	struct error err;

	int r = prepare(txn, spec, NULL, &sub, &err);
	if (r == 0 && may_open)
		r = subscription_try(sub, &err);
	if (r < 0) {
		fail(txn, r, &err);
		return;
	}

	const struct source_list *sources = &sub->sources;

	for (size_t i = 0; i < sources->count; i++)
		log_debug("%s: %s%s%s", sub->spec->name, source_list_name(sources, i),
			  sources->items[i].filter ? ": " : "", sources->items[i].filter ?: "");
	if (may_open)
		subscription_log_warnings(sub);
}

static void find_group(struct transaction *txn, const char *key, const char *name, gid_t *ret)
{
	struct error err;

	int r = groups_find(name, ret, &err);
	if (r < 0)
		fail(txn, config_locate(txn->request.config, key, r, &err), &err);
}

static bool take_config_errors(struct transaction *txn)
{
	struct error err;

	if (!txn->request.config && (txn->request.config = config_new()))
		config_read(txn->request.config, txn->engine->config_path);
	if (!txn->request.config) {
		fail(txn, error_no_memory(&err), &err);
		return false;
	}
	if (txn->request.config->error_count)
		txn->request.result = ENGINE_REFUSED;
	strv_add_all(&txn->request.errors, &txn->request.config->errors);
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

static void plan_load(struct transaction *txn)
{
	struct engine *engine = txn->engine;
	bool only_checks = txn->request.kind == ENGINE_CHECK;
	struct error err;

	if (!take_config_errors(txn))
		return;

	struct config *config = txn->request.config;

	find_group(txn, "socket_group", config->socket_group, &txn->settings.socket_group);
	find_group(txn, "admin_group", config->admin_group, &txn->settings.admin_group);
	txn->settings.max_clients = config->max_clients;

	int r = engine->status.is_loaded ? 0 : check_cpus(engine, &err);
	if (r < 0 && only_checks)
		log_warning("the kernel was not shown the filters: %s", err.message);
	else if (r < 0)
		fail(txn, r, &err);

	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		if (!sub->tracer.serial && !is_configured(config, sub->spec->name))
			add_op(txn, sub, NULL);
	for (size_t i = 0; i < config->count && txn->request.errors.count <= CONFIG_ERRORS_MAX;
	     i++) {
		struct config_entry *entry = &config->entries[i];

		if (!entry->is_broken && only_checks)
			check_entry(txn, TAKE(entry->spec), r == 0);
		else if (!entry->is_broken && txn->request.result != ENGINE_FAILED)
			plan_entry(txn, TAKE(entry->spec));
	}
}

static void plan_traces(struct transaction *txn)
{
	struct config *config = txn->request.config;
	uint64_t number = txn->engine->traces_begun;
	struct error err;

	if (txn->traces_before + config->count > ENGINE_TRACES_MAX) {
		error_set(&err, E2BIG,
			  "more than the limit of %d traces; end one, or use the config",
			  ENGINE_TRACES_MAX);
		planner_refuse(txn, ENGINE_PAST_LIMIT, &err);
	}
	for (size_t i = 0; i < config->count && txn->request.result == ENGINE_DONE; i++) {
		struct spec *spec = TAKE(config->entries[i].spec);

		memcpy(spec->title, spec->name, sizeof(spec->title));
		snprintf(spec->name, sizeof(spec->name), "trace.%" PRIu64, ++number);
		plan_entry(txn, spec);
	}
}

static void plan_pause(struct transaction *txn)
{
	struct subscription *sub = engine_find(txn->engine, txn->request.name);
	struct sub_op *op = sub ? add_op(txn, sub, sub) : NULL;
	struct error err;

	if (op) {
		op->pauses = txn->request.kind == ENGINE_PAUSE;
	} else if (!sub) {
		error_set(&err, ENOENT, "there is no subscription '%s'", txn->request.name);
		planner_refuse(txn, ENGINE_NO_SUCH_NAME, &err);
	}
}

/* The first failure gives a warning and the gaps; later ones are quiet. */
static void put_off_reopening(struct transaction *txn, struct subscription *sub, int code,
			      const struct error *err)
{
	const char *name = sub->spec->name;

	if (!sub->failed_to_reopen) {
		log_about(LOG_WARNING, name, "%s misses events, and cannot be opened again: %s",
			  name, err->message);

		struct sub_op *op = add_op(txn, sub, sub);

		if (op)
			op->comes_late = true;
	}
	sub->failed_to_reopen = true;
	txn->wants_retry |= is_hosts_fault(code);
	if (is_hosts_fault(code))
		sub->sources.stamp = 0;
}

static void plan_host_changes(struct transaction *txn)
{
	struct engine *engine = txn->engine;
	unsigned what = txn->host_changes;
	struct error err;

	if (what & HOST_CPUS && check_cpus(engine, &err) < 0) {
		log_debug("cannot check the CPUs: %s", err.message);
		txn->wants_retry = true;
	}
	if (what & HOST_MODULES)
		ksyms_reload(engine->runtime.ksyms);
	if (what & HOST_PROBES)
		dynamic_events_read_misses(engine->runtime.catalog.dynamic_events);
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link) {
		const struct spec *spec = sub->spec;

		if (!cpuset_count(&sub->stale) && !(what & HOST_MODULES && spec->optional) &&
		    !(what & HOST_PROBES && probe_monitor_files_changed(sub)) &&
		    !(what & HOST_CGROUPS &&
		      scope_has_moved(&sub->scope, spec, engine->runtime.inotify_fd)))
			continue;

		int r = plan_version(txn, spec_copy(spec), sub, &err);
		if (r < 0)
			put_off_reopening(txn, sub, r, &err);
	}
}

static bool is_touched(const struct transaction *txn, const struct subscription *sub)
{
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		if (op->from == sub)
			return true;
	return false;
}

/* Side-band records cost every process on the host a little, so they run only while needed. */
static void plan_sideband(struct transaction *txn)
{
	struct engine *engine = txn->engine;
	struct sideband_set *set = &engine->sideband;
	enum engine_request_kind kind = txn->request.kind;
	struct error err;
	int r = 0;

	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		if (sub->evlist && sub->config.ring_bytes && !is_touched(txn, sub))
			r = r ?: sideband_set_want(set, sub, !sub->is_paused);
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		if (sub_op_evlist(op) && op->to->config.ring_bytes)
			r = r ?: sideband_set_want(set, op->to, !op->pauses);
	r = r < 0 ? error_no_memory(&err) : sideband_set_open(set, &engine->runtime, &err);
	if (r < 0 && (kind == ENGINE_LOAD || kind == ENGINE_TRACE || kind == ENGINE_RESUME))
		fail(txn, r, &err);
	else if (r < 0)
		txn->keeps_sideband = txn->wants_retry = true;
}

void planner_run(struct transaction *txn)
{
	switch (txn->request.kind) {
	case ENGINE_LOAD:
	case ENGINE_CHECK:
		plan_load(txn);
		break;
	case ENGINE_TRACE:
		plan_traces(txn);
		break;
	case ENGINE_PAUSE:
	case ENGINE_RESUME:
		plan_pause(txn);
		break;
	case ENGINE_FOLLOW_HOST:
		plan_host_changes(txn);
		break;
	case ENGINE_UNTRACE:
	case ENGINE_STOP:
		LIST_EACH(struct subscription, sub, &txn->engine->subscriptions, link)
			if (txn->request.kind == ENGINE_STOP ||
			    sub->tracer.serial == txn->request.tracer.serial)
				add_op(txn, sub, NULL);
		break;
	}
	if (txn->request.result == ENGINE_DONE && txn->request.kind != ENGINE_CHECK)
		plan_sideband(txn);
}
