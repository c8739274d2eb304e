#include "engine/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/groups.h"
#include "engine/host_monitor.h"
#include "engine/plan.h"
#include "engine/probe_monitor.h"
#include "perf/cpus.h"
#include "source/dynamic_event.h"

/* A section with a wrong key is not built, but a wrong event in it is reported with the key. */
static void check_broken(struct transaction *txn, const struct spec *spec)
{
	struct source_request request = { &txn->engine->runtime.catalog, spec, .root_fd = -1 };
	struct error err;

	for (size_t i = 0; i < spec->events.count && !spec->optional; i++) {
		CLEANUP(strv_clear) struct strv names = { 0 };
		const char *pattern = spec->events.items[i];

		if (!source_names_file(pattern) &&
		    source_match(&request, pattern, &names, &err) == -ENOENT) {
			plan_fail_part(txn, spec_locate_event(spec, i, ENOENT, &err), &err);
			return;
		}
	}
}

static void find_group(struct transaction *txn, const char *key, const char *name, gid_t *ret)
{
	struct error err;

	int r = groups_find(name, ret, &err);
	if (r < 0)
		plan_fail_part(txn, config_locate(txn->request.config, key, r, &err), &err);
}

static bool take_config_errors(struct transaction *txn)
{
	struct error err;

	if (!txn->request.config && (txn->request.config = config_new()))
		config_read(txn->request.config, txn->engine->config_path);
	if (!txn->request.config) {
		plan_fail(txn, error_no_memory(&err), &err);
		return false;
	}
	if (txn->request.config->error_count && !txn->request.is_best_effort)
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
	txn->max_memory = config->max_memory;

	int r = engine->status.is_loaded ? 0 : check_cpus(engine, &err);
	txn->cannot_open = r < 0;
	if (r < 0 && only_checks)
		log_warning("the kernel was not shown the filters: %s", err.message);
	else if (r < 0)
		plan_fail(txn, r, &err);

	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		if (!sub->tracer.serial && config_find(config, sub->spec->name) < 0)
			plan_add_op(txn, sub, NULL);
	for (size_t i = 0; i < config->count; i++) {
		struct config_entry *entry = &config->entries[i];
		bool may_report = txn->request.errors.count <= CONFIG_ERRORS_MAX;
		struct subscription *from = engine_find(engine, entry->spec->name);

		if (entry->is_broken && may_report)
			check_broken(txn, entry->spec);
		else if (!entry->is_broken && (may_report || txn->request.is_best_effort) &&
			 (only_checks || txn->request.result != ENGINE_FAILED))
			plan_version(txn, TAKE(entry->spec), from);
	}
}

static bool is_running(void *engine, const char *name)
{
	return engine_find(engine, name);
}

/* A trigger among the traces of one request gets the name that its trace will have. */
static int rename_triggers(const struct config *config, struct spec *spec, uint64_t traces_begun)
{
	for (size_t i = 0; i < spec->triggers.count; i++) {
		ssize_t index = config_find(config, spec->triggers.items[i]);
		char *name;

		if (index < 0)
			continue;
		if (asprintf(&name, "trace.%" PRIu64, traces_begun + 1 + index) < 0)
			return -ENOMEM;
		free(spec->triggers.items[i]);
		spec->triggers.items[i] = name;
	}
	return 0;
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
		plan_refuse(txn, ENGINE_PAST_LIMIT, &err);
	}
	config_check_triggers(config, is_running, txn->engine);
	take_config_errors(txn);
	for (size_t i = 0; i < config->count; i++)
		if (rename_triggers(config, config->entries[i].spec, number) < 0)
			plan_fail(txn, error_no_memory(&err), &err);
	for (size_t i = 0; i < config->count && txn->request.result == ENGINE_DONE; i++) {
		struct spec *spec = TAKE(config->entries[i].spec);

		memcpy(spec->title, spec->name, sizeof(spec->title));
		snprintf(spec->name, sizeof(spec->name), "trace.%" PRIu64, ++number);
		plan_version(txn, spec, NULL);
	}
}

static void plan_pause(struct transaction *txn)
{
	struct subscription *sub = engine_find(txn->engine, txn->request.name);
	struct sub_op *op = sub ? plan_add_op(txn, sub, sub) : NULL;
	struct error err;

	if (op) {
		op->pauses = txn->request.kind == ENGINE_PAUSE;
	} else if (!sub) {
		error_set(&err, ENOENT, "there is no subscription '%s'", txn->request.name);
		plan_refuse(txn, ENGINE_NO_SUCH_NAME, &err);
	}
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

		if (what & HOST_PROBES)
			source_list_upkeep(&sub->sources);
		if (!cpuset_count(&sub->stale) && !sub->gives_up_slots &&
		    !(sub->awaits_slots && what) && !(what & HOST_MODULES && spec->optional) &&
		    !(what & HOST_PROBES && probe_monitor_files_changed(sub)) &&
		    !(what & HOST_CGROUPS &&
		      scope_has_moved(&sub->scope, spec, engine->runtime.catalog.inotify_fd)))
			continue;

		plan_version(txn, spec_copy(spec), sub);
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
	r = r < 0 ? error_no_memory(&err)
		  : sideband_set_open(set, &engine->runtime, &txn->memory, &err);
	if (r < 0 && (kind == ENGINE_LOAD || kind == ENGINE_TRACE || kind == ENGINE_RESUME))
		plan_fail(txn, r, &err);
	else if (r < 0)
		txn->sideband_failed = txn->wants_retry = true;
}

void planner_run(struct transaction *txn)
{
	txn->max_memory = txn->engine->max_memory;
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
				plan_add_op(txn, sub, NULL);
		break;
	}
	/* The host is looked at every second while there are probes, and seldom has any news. */
	if (txn->host_changes != HOST_PROBES || !list_empty(&txn->memory.candidates))
		plan_fit_memory(txn);
	plan_open_versions(txn);
	if (txn->request.result == ENGINE_DONE && txn->request.kind != ENGINE_CHECK)
		plan_sideband(txn);
}
