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

void planner_refuse(struct change *change, enum change_result result, const struct error *err)
{
	size_t count = change->errors.count;

	change->result = change->result ?: result;
	if (count <= CONFIG_ERRORS_MAX)
		strv_add(&change->errors,
			 count < CONFIG_ERRORS_MAX ? err->message : CONFIG_MORE_ERRORS);
}

static void fail(struct change *change, int code, const struct error *err)
{
	planner_refuse(change, is_hosts_fault(code) ? CHANGE_FAILED : CHANGE_REFUSED, err);
}

/* A new `to` leaves the waste, where each instance is until a step takes it. */
static struct step *add_step(struct change *change, struct instance *from, struct instance *to)
{
	struct step *step = malloc(sizeof(*step));
	struct error err;

	if (!step) {
		fail(change, error_no_memory(&err), &err);
		return NULL;
	}
	*step = (struct step){
		.from = from, .to = to, .keeps_feeds = to == from, .pauses = to && to->is_paused
	};
	if (to && to != from)
		list_remove(&to->link);
	list_append(&change->steps, &step->link);
	return step;
}

static int prepare(struct change *change, struct spec *spec, const struct instance *from,
		   struct instance **ret, struct error *err)
{
	struct tracer tracer = from ? from->tracer : change->tracer;

	*ret = NULL;

	int r = spec ? instance_new(spec, tracer, from, &change->engine->site, ret, err)
		     : error_no_memory(err);
	if (*ret)
		list_append(&change->waste, &(*ret)->link);
	return r;
}

static bool asks_the_same(const struct instance *a, const struct instance *b)
{
	return spec_equal(instance_spec(a), instance_spec(b)) &&
	       audience_equal(&a->audience, &b->audience);
}

/* Takes spec, and adds the step from `from` to it unless there is nothing to do. */
static int plan_version(struct change *change, struct spec *spec, struct instance *from,
			struct error *err)
{
	struct instance *to;

	int r = prepare(change, spec, from, &to, err);
	if (r < 0)
		return r;

	bool keeps_feeds = from && instance_fits_feeds(to, from);

	/* After a failure, the rest are only looked at for mistakes of their own. */
	if (!keeps_feeds && change->result == CHANGE_DONE)
		r = instance_open(to, &change->engine->site, err);
	instance_settle(to);

	bool both_wait = from && !from->subscription->feed && !to->subscription->feed &&
			 from->place.id == to->place.id;
	bool is_same = from && asks_the_same(to, from);

	if (r < 0 || (is_same && (keeps_feeds || both_wait)))
		return r;

	struct step *step = add_step(change, from, to);

	if (step) {
		step->keeps_feeds = keeps_feeds;
		step->comes_late = is_same;
	}
	return 0;
}

static void plan_entry(struct change *change, struct spec *spec)
{
	struct instance *from = engine_find(change->engine, spec->name);
	bool is_unchanged = from && spec_equal(spec, instance_spec(from));
	struct error err;

	int r = plan_version(change, spec, from, &err);
	if (r < 0 && is_unchanged)
		log_about(LOG_WARNING, instance_spec(from)->name, "%s stays as it is: %s",
			  instance_spec(from)->name, err.message);
	else if (r < 0)
		fail(change, r, &err);
}

static void check_entry(struct change *change, struct spec *spec, bool may_open)
{
	struct instance *instance;
	struct error err;

	int r = prepare(change, spec, NULL, &instance, &err);
	if (r == 0 && may_open)
		r = instance_try(instance, &change->engine->site, &err);
	if (r < 0) {
		fail(change, r, &err);
		return;
	}

	const struct selection *selection = &instance->subscription->selection;

	for (size_t i = 0; i < selection->count; i++)
		log_debug("%s: %s%s%s", instance_spec(instance)->name, selection_name(selection, i),
			  selection->filters[i] ? ": " : "", selection->filters[i] ?: "");
	if (may_open)
		instance_log_missing(instance);
	instance_settle(instance);
}

static void find_group(struct change *change, const char *key, const char *name, gid_t *ret)
{
	struct error err;

	int r = groups_find(name, ret, &err);
	if (r < 0)
		fail(change, config_locate(change->config, key, r, &err), &err);
}

static bool take_config_errors(struct change *change)
{
	struct error err;

	if (!change->config && (change->config = config_new()))
		config_read(change->config, change->engine->config_path);
	if (!change->config) {
		fail(change, error_no_memory(&err), &err);
		return false;
	}
	if (change->config->error_count)
		change->result = CHANGE_REFUSED;
	strv_add_all(&change->errors, &change->config->errors);
	return true;
}

static int check_cpus(struct engine *engine, struct error *err)
{
	struct cpuset arrived = { 0 };

	int r = cpus_check(engine->cpus, &engine->site.online, &arrived, err);

	engine->task_feed_is_stale |= engine->task_feed && cpuset_count(&arrived);
	LIST_EACH(struct instance, instance, &engine->instances, link) {
		const struct spec *spec = instance_spec(instance);
		struct cpuset affected = arrived;

		if (cpuset_count(&spec->cpus) && !spec->until.count)
			cpuset_intersect(&affected, &spec->cpus);
		if (instance->subscription->feed)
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

static void plan_load(struct change *change)
{
	struct engine *engine = change->engine;
	bool only_checks = change->kind == CHANGE_CHECK;
	struct error err;

	if (!take_config_errors(change))
		return;

	struct config *config = change->config;

	find_group(change, "socket_group", config->socket_group, &change->settings.socket_group);
	find_group(change, "admin_group", config->admin_group, &change->settings.admin_group);
	change->settings.max_clients = config->max_clients;

	int r = engine->is_loaded ? 0 : check_cpus(engine, &err);
	if (r < 0 && only_checks)
		log_warning("the kernel was not shown the filters: %s", err.message);
	else if (r < 0)
		fail(change, r, &err);

	LIST_EACH(struct instance, instance, &engine->instances, link)
		if (!instance->tracer.serial &&
		    !is_configured(config, instance_spec(instance)->name))
			add_step(change, instance, NULL);
	for (size_t i = 0; i < config->count && change->errors.count <= CONFIG_ERRORS_MAX; i++) {
		struct config_entry *entry = &config->entries[i];

		if (!entry->is_broken && only_checks)
			check_entry(change, TAKE(entry->spec), r == 0);
		else if (!entry->is_broken && change->result != CHANGE_FAILED)
			plan_entry(change, TAKE(entry->spec));
	}
}

static void plan_traces(struct change *change)
{
	struct config *config = change->config;
	uint64_t number = change->engine->traces_begun;
	struct error err;

	if (change->traces_before + config->count > ENGINE_TRACES_MAX) {
		error_set(&err, E2BIG,
			  "more than the limit of %d traces; end one, or use the config",
			  ENGINE_TRACES_MAX);
		planner_refuse(change, CHANGE_PAST_LIMIT, &err);
	}
	for (size_t i = 0; i < config->count && change->result == CHANGE_DONE; i++) {
		struct spec *spec = TAKE(config->entries[i].spec);

		memcpy(spec->title, spec->name, sizeof(spec->title));
		snprintf(spec->name, sizeof(spec->name), "trace.%" PRIu64, ++number);
		plan_entry(change, spec);
	}
}

static void plan_pause(struct change *change)
{
	struct instance *instance = engine_find(change->engine, change->name);
	struct step *step = instance ? add_step(change, instance, instance) : NULL;
	struct error err;

	if (step) {
		step->pauses = change->kind == CHANGE_PAUSE;
	} else if (!instance) {
		error_set(&err, ENOENT, "there is no subscription '%s'", change->name);
		planner_refuse(change, CHANGE_NO_SUCH_NAME, &err);
	}
}

/* The first failure gives a warning and the gaps; later ones are quiet. */
static void put_off_reopening(struct change *change, struct instance *instance, int code,
			      const struct error *err)
{
	const char *name = instance_spec(instance)->name;

	if (!instance->failed_to_reopen) {
		log_about(LOG_WARNING, name, "%s misses events, and cannot be opened again: %s",
			  name, err->message);
		add_step(change, instance, instance);
	}
	instance->failed_to_reopen = true;
	change->wants_retry |= is_hosts_fault(code);
}

static void plan_host_changes(struct change *change)
{
	struct engine *engine = change->engine;
	unsigned what = change->host_changes;
	struct error err;

	if (what & HOST_CPUS && check_cpus(engine, &err) < 0) {
		log_debug("cannot check the CPUs: %s", err.message);
		change->wants_retry = true;
	}
	if (what & HOST_MODULES)
		ksyms_reload(engine->site.surroundings.ksyms);
	LIST_EACH(struct instance, instance, &engine->instances, link) {
		const struct spec *spec = instance_spec(instance);

		if (!cpuset_count(&instance->stale) && !(what & HOST_MODULES && spec->optional) &&
		    !(what & HOST_CGROUPS && instance_has_moved(instance, &engine->site)))
			continue;

		int r = plan_version(change, spec_copy(spec), instance, &err);
		if (r < 0)
			put_off_reopening(change, instance, r, &err);
	}
}

static int count_rings(const struct instance *instance)
{
	const struct feed *feed = instance ? instance->subscription->feed : NULL;

	return feed && feed_ring_bytes(feed);
}

/* Task records cost every process on the host a little, so they run only while samples need them.
 */
static void plan_task_feed(struct change *change)
{
	struct engine *engine = change->engine;
	struct error err;
	int users = 0;

	LIST_EACH(struct instance, instance, &engine->instances, link)
		users += count_rings(instance);
	LIST_EACH(struct step, step, &change->steps, link)
		if (!step->keeps_feeds)
			users += count_rings(step->to) - count_rings(step->from);

	int r = 0;

	if (users && (!engine->task_feed || engine->task_feed_is_stale))
		r = witness_open_feed(&engine->site.online, engine->site.worker,
				      &change->new_task_feed, &err);
	if (r < 0 && engine->task_feed)
		change->wants_retry = true;
	else if (r < 0)
		fail(change, r, &err);
	else if (!users || change->new_task_feed)
		change->old_task_feed = engine->task_feed;
}

void planner_run(struct change *change)
{
	switch (change->kind) {
	case CHANGE_LOAD:
	case CHANGE_CHECK:
		plan_load(change);
		break;
	case CHANGE_TRACE:
		plan_traces(change);
		break;
	case CHANGE_PAUSE:
	case CHANGE_RESUME:
		plan_pause(change);
		break;
	case CHANGE_FOLLOW_HOST:
		plan_host_changes(change);
		break;
	case CHANGE_UNTRACE:
	case CHANGE_STOP:
		LIST_EACH(struct instance, instance, &change->engine->instances, link)
			if (change->kind == CHANGE_STOP ||
			    instance->tracer.serial == change->tracer.serial)
				add_step(change, instance, NULL);
		break;
	}
	if (change->result == CHANGE_DONE)
		plan_task_feed(change);
}
