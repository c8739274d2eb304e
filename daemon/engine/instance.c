#include "engine/instance.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/groups.h"

/* How often a `pid` scope is opened afresh because a thread was born meanwhile. */
#define THREAD_MAP_TRIES 5

static bool has_place(const struct spec *spec)
{
	return spec->cgroup || spec->unit;
}

/* A stopped unit has no cgroup, and neither has one that starts after the daemon. */
static int find_place(struct instance *instance, const struct instance *before,
		      const struct runtime *runtime, struct error *err)
{
	const struct spec *spec = instance_spec(instance);
	const char *earlier = before ? instance_spec(before)->cgroup : NULL;

	int r = cgroup_scope_find(spec, runtime->inotify_fd, &instance->place, err);
	if (r == -ENOENT &&
	    (spec->optional || !spec->cgroup || (earlier && strcmp(earlier, spec->cgroup) == 0)))
		return 0;
	instance->blueprint.scope.cgroup_fd = instance->place.fd;
	return r < 0 ? spec_locate(spec, spec->cgroup ? "cgroup" : "unit", r, err) : 0;
}

static int prepare(struct instance *instance, const struct instance *before,
		   const struct runtime *runtime, struct error *err)
{
	const struct spec *spec = instance_spec(instance);

	int r = groups_find_acl(&spec->readers, &instance->acl, err);
	if (r < 0)
		return spec_locate(spec, "readers", r, err);
	r = blueprint_draw(&instance->blueprint, instance->subscription, runtime, err);
	if (r == 0 && has_place(spec))
		r = find_place(instance, before, runtime, err);
	if (r < 0)
		return r;
	blueprint_put_signature(&instance->blueprint, instance->subscription, &instance->signature);

	/* A pause by request lasts until the config says something else than it did. */
	instance->is_paused = !spec->enabled;
	if (before && instance_spec(before)->enabled == spec->enabled)
		instance->is_paused = before->is_paused;
	if (before && instance_spec(before)->pid == spec->pid)
		instance->root = before->root;
	return instance->signature.failed ? error_no_memory(err) : 0;
}

int instance_new(struct spec *spec, struct tracer tracer, const struct instance *before,
		 const struct runtime *runtime, struct instance **ret, struct error *err)
{
	CLEANUP(source_list_clear) struct source_list sources = { 0 };
	struct instance *instance = *ret = calloc(1, sizeof(*instance));

	if (!instance) {
		spec_free(spec);
		return error_no_memory(err);
	}
	list_init(&instance->link);
	instance->tracer = tracer;
	instance->place.fd = -1;

	int r = source_list_resolve(&sources, spec, runtime->tracefs, err);
	if (r < 0) {
		spec_free(spec);
		return r;
	}
	r = subscription_new(spec, &sources, &runtime->surroundings, &instance->subscription, err);
	if (r < 0)
		return r;

	/* A client that asks for its own process means it. */
	instance->subscription->client_pid = spec->pid == (uint64_t)tracer.pid ? 0 : tracer.pid;
	return prepare(instance, before, runtime, err);
}

static bool is_waiting(const struct instance *instance)
{
	return !instance->subscription->sources.count ||
	       (has_place(instance_spec(instance)) && !instance->place.id);
}

static int open_evlists(struct instance *instance, const struct runtime *runtime, struct error *err)
{
	struct subscription *subscription = instance->subscription;
	const struct evlist_config *evlist = &instance->blueprint.evlist;

	int r = evlist_open(evlist, runtime->worker, &subscription->evlist, err);
	if (r == 0 && evlist->ring_bytes && !evlist->passive)
		r = inquiry_open_companion(subscription->inquiry, evlist, runtime->tracefs,
					   runtime->worker, &subscription->companion, err);
	return r < 0 ? spec_locate(subscription->spec, r == -EBADMSG ? "filter" : NULL, r, err) : 0;
}

/* A thread that is born while the others are being opened may inherit only some of the events. */
static int open_for_thread_map(struct instance *instance, const struct runtime *runtime,
			       struct error *err)
{
	CLEANUP(freep) struct thread_map *lists = malloc(2 * sizeof(*lists));
	struct evlist_target *scope = &instance->blueprint.scope;
	const struct spec *spec = instance_spec(instance);
	bool again = instance->root.pid;

	if (!lists)
		return error_no_memory(err);

	int r = again ? 0 : thread_map_find_root((pid_t)spec->pid, &instance->root, err);

	scope->from_exec = spec->from_exec && !again;
	for (int try = 0; r == 0 && try < THREAD_MAP_TRIES; try++) {
		instance_close(instance);
		if ((r = thread_map_read(&instance->root, again, &lists[0], err)) < 0)
			break;
		scope->tids = lists[0].tids;
		scope->tid_count = lists[0].count;
		r = open_evlists(instance, runtime, err);
		scope->tids = NULL;
		if (r < 0 || thread_map_read(&instance->root, again, &lists[1], NULL) < 0 ||
		    thread_map_includes(&lists[0], &lists[1]))
			return r;
	}
	if (r == 0)
		log_about(LOG_WARNING, spec->name,
			  "%s: process %" PRIu64 " keeps starting threads, so one that is running "
			  "now may be missed; cgroup and unit have no such race",
			  spec->name, spec->pid);
	if (r == -ESRCH && spec->optional)
		return 0;
	return r < 0 ? spec_locate(spec, "pid", r, err) : 0;
}

int instance_open(struct instance *instance, const struct runtime *runtime, struct error *err)
{
	if (is_waiting(instance))
		return 0;
	return instance_spec(instance)->pid ? open_for_thread_map(instance, runtime, err)
					    : open_evlists(instance, runtime, err);
}

int instance_try(struct instance *instance, const struct runtime *runtime, struct error *err)
{
	struct blueprint *blueprint = &instance->blueprint;
	struct cpuset one = { 0 };

	cpuset_add(&one, cpuset_next(&runtime->online, 0));
	blueprint->scope.cpus = one;
	blueprint->evlist.online = &one;
	blueprint->evlist.ring_bytes = MIN(blueprint->evlist.ring_bytes, 1);
	blueprint->evlist.passive = true;

	int r = instance_spec(instance)->pid ? instance_open(instance, runtime, err)
					     : open_evlists(instance, runtime, err);

	blueprint->evlist.online = NULL;
	instance_close(instance);
	return r;
}

void instance_settle(struct instance *instance)
{
	blueprint_clear(&instance->blueprint);
	close_fd(&instance->place.fd);
}

void instance_close(struct instance *instance)
{
	if (!instance->subscription)
		return;
	evlist_free(TAKE(instance->subscription->evlist));
	evlist_free(TAKE(instance->subscription->companion));
}

void instance_free(struct instance *instance)
{
	if (!instance)
		return;
	list_remove(&instance->link);
	instance_settle(instance);
	subscription_free(instance->subscription);
	text_clear(&instance->signature);
	free(instance);
}

bool instance_has_moved(const struct instance *instance, const struct runtime *runtime)
{
	struct cgroup_scope now = { .fd = -1 };

	if (!has_place(instance_spec(instance)))
		return false;
	cgroup_scope_find(instance_spec(instance), runtime->inotify_fd, &now, NULL);
	close_fd(&now.fd);
	return now.id != instance->place.id;
}

bool instance_fits_evlists(const struct instance *instance, const struct instance *before)
{
	return before->subscription->evlist && !cpuset_count(&before->stale) &&
	       instance->place.id == before->place.id && !is_waiting(instance) &&
	       strcmp(instance->signature.data, before->signature.data) == 0;
}

/*
 * The switch relies on both evlists seeing each hit, the newer one first. Events of one task are
 * ordered otherwise, a period starts afresh, and a pair's two halves could go to different evlists.
 */
static bool sees_every_hit(const struct instance *instance)
{
	const struct spec *spec = instance_spec(instance);

	return !spec->pid && spec->sample_every <= 1 && !spec->frequency && !spec->until.count;
}

bool instance_may_overlap(const struct instance *instance, const struct instance *before)
{
	return sees_every_hit(instance) && sees_every_hit(before) &&
	       instance->place.id == before->place.id &&
	       !evlist_ring_bytes(instance->subscription->evlist) ==
		       !evlist_ring_bytes(before->subscription->evlist);
}

void instance_log_missing(const struct instance *instance)
{
	const struct spec *spec = instance_spec(instance);

	source_list_log_warnings(&instance->subscription->sources, spec);
	STRV_EACH(pattern, &instance->subscription->sources.missing)
		log_about(LOG_WARNING, spec->name,
			  "%s: this kernel has no %s; it is attached if a module brings it",
			  spec->name, pattern);
	if (has_place(spec) && !instance->place.id)
		log_about(LOG_WARNING, spec->name, "%s: waiting for %s, which has no cgroup now",
			  spec->name, spec->cgroup ?: spec->unit);
	if (spec->pid && !instance->root.pid && !is_waiting(instance))
		log_about(LOG_WARNING, spec->name, "%s: there is no process %" PRIu64, spec->name,
			  spec->pid);
}
