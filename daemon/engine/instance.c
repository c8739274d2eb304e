#include "engine/instance.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/groups.h"

/* How often a `pid` scope is opened afresh because a thread was born meanwhile. */
#define FAMILY_TRIES 5

static bool has_place(const struct spec *spec)
{
	return spec->cgroup || spec->unit;
}

/* A stopped unit has no cgroup, and neither has one that starts after the daemon. */
static int find_place(struct instance *instance, const struct instance *before,
		      const struct site *site, struct error *err)
{
	const struct spec *spec = instance_spec(instance);
	const char *earlier = before ? instance_spec(before)->cgroup : NULL;

	int r = place_find(spec, site->inotify_fd, &instance->place, err);
	if (r == -ENOENT &&
	    (spec->optional || !spec->cgroup || (earlier && strcmp(earlier, spec->cgroup) == 0)))
		return 0;
	instance->blueprint.scope.cgroup_fd = instance->place.fd;
	return r < 0 ? spec_locate(spec, spec->cgroup ? "cgroup" : "unit", r, err) : 0;
}

static int prepare(struct instance *instance, const struct instance *before,
		   const struct site *site, struct error *err)
{
	const struct spec *spec = instance_spec(instance);

	int r = groups_find_audience(&spec->readers, &instance->audience, err);
	if (r < 0)
		return spec_locate(spec, "readers", r, err);
	r = blueprint_draw(&instance->blueprint, instance->subscription, site, err);
	if (r == 0 && has_place(spec))
		r = find_place(instance, before, site, err);
	if (r < 0)
		return r;
	blueprint_put_signature(&instance->blueprint, instance->subscription, &instance->signature);

	/* A pause by request lasts until the config says something else than it did. */
	instance->is_paused = !spec->enabled;
	if (before && instance_spec(before)->enabled == spec->enabled)
		instance->is_paused = before->is_paused;
	if (before && instance_spec(before)->pid == spec->pid)
		instance->founder = before->founder;
	return instance->signature.failed ? error_no_memory(err) : 0;
}

int instance_new(struct spec *spec, struct tracer tracer, const struct instance *before,
		 const struct site *site, struct instance **ret, struct error *err)
{
	CLEANUP(selection_clear) struct selection selection = { 0 };
	struct instance *instance = *ret = calloc(1, sizeof(*instance));

	if (!instance) {
		spec_free(spec);
		return error_no_memory(err);
	}
	list_init(&instance->link);
	instance->tracer = tracer;
	instance->place.fd = -1;

	int r = selection_resolve(&selection, spec, site->tracefs, err);
	if (r < 0) {
		spec_free(spec);
		return r;
	}
	r = subscription_new(spec, &selection, &site->surroundings, &instance->subscription, err);
	if (r < 0)
		return r;

	/* A client that asks for its own process means it. */
	instance->subscription->client_pid = spec->pid == (uint64_t)tracer.pid ? 0 : tracer.pid;
	return prepare(instance, before, site, err);
}

static bool is_waiting(const struct instance *instance)
{
	return !instance->subscription->selection.count ||
	       (has_place(instance_spec(instance)) && !instance->place.id);
}

static int open_feeds(struct instance *instance, const struct site *site, struct error *err)
{
	struct subscription *subscription = instance->subscription;
	const struct feed_spec *feed = &instance->blueprint.feed;

	int r = feed_open(feed, site->worker, &subscription->feed, err);
	if (r == 0 && feed->ring_bytes && !feed->passive)
		r = inquiry_open_companion(subscription->inquiry, feed, site->tracefs, site->worker,
					   &subscription->companion, err);
	return r < 0 ? spec_locate(subscription->spec, r == -EBADMSG ? "filter" : NULL, r, err) : 0;
}

/* A thread that is born while the others are being opened may inherit only some of the events. */
static int open_for_family(struct instance *instance, const struct site *site, struct error *err)
{
	CLEANUP(freep) struct family *lists = malloc(2 * sizeof(*lists));
	struct feed_scope *scope = &instance->blueprint.scope;
	const struct spec *spec = instance_spec(instance);
	bool again = instance->founder.pid;

	if (!lists)
		return error_no_memory(err);

	int r = again ? 0 : family_found((pid_t)spec->pid, &instance->founder, err);

	scope->from_exec = spec->from_exec && !again;
	for (int try = 0; r == 0 && try < FAMILY_TRIES; try++) {
		instance_close(instance);
		if ((r = family_list(&instance->founder, again, &lists[0], err)) < 0)
			break;
		scope->tids = lists[0].tids;
		scope->tid_count = lists[0].count;
		r = open_feeds(instance, site, err);
		scope->tids = NULL;
		if (r < 0 || family_list(&instance->founder, again, &lists[1], NULL) < 0 ||
		    family_includes(&lists[0], &lists[1]))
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

int instance_open(struct instance *instance, const struct site *site, struct error *err)
{
	if (is_waiting(instance))
		return 0;
	return instance_spec(instance)->pid ? open_for_family(instance, site, err)
					    : open_feeds(instance, site, err);
}

int instance_try(struct instance *instance, const struct site *site, struct error *err)
{
	struct blueprint *blueprint = &instance->blueprint;
	struct cpuset one = { 0 };

	cpuset_add(&one, cpuset_next(&site->online, 0));
	blueprint->scope.cpus = one;
	blueprint->feed.online = &one;
	blueprint->feed.ring_bytes = MIN(blueprint->feed.ring_bytes, 1);
	blueprint->feed.passive = true;

	int r = instance_spec(instance)->pid ? instance_open(instance, site, err)
					     : open_feeds(instance, site, err);

	blueprint->feed.online = NULL;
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
	feed_free(TAKE(instance->subscription->feed));
	feed_free(TAKE(instance->subscription->companion));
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

bool instance_has_moved(const struct instance *instance, const struct site *site)
{
	struct place_found now = { .fd = -1 };

	if (!has_place(instance_spec(instance)))
		return false;
	place_find(instance_spec(instance), site->inotify_fd, &now, NULL);
	close_fd(&now.fd);
	return now.id != instance->place.id;
}

bool instance_fits_feeds(const struct instance *instance, const struct instance *before)
{
	return before->subscription->feed && !cpuset_count(&before->stale) &&
	       instance->place.id == before->place.id && !is_waiting(instance) &&
	       strcmp(instance->signature.data, before->signature.data) == 0;
}

/*
 * The switch relies on both feeds seeing each hit, the newer one first. Events of one task are
 * ordered otherwise, a period starts afresh, and a pair's two halves could go to different feeds.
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
	       !feed_ring_bytes(instance->subscription->feed) ==
		       !feed_ring_bytes(before->subscription->feed);
}

void instance_log_missing(const struct instance *instance)
{
	const struct spec *spec = instance_spec(instance);

	selection_log_warnings(&instance->subscription->selection, spec);
	STRV_EACH(pattern, &instance->subscription->selection.missing)
		log_about(LOG_WARNING, spec->name,
			  "%s: this kernel has no %s; it is attached if a module brings it",
			  spec->name, pattern);
	if (has_place(spec) && !instance->place.id)
		log_about(LOG_WARNING, spec->name, "%s: waiting for %s, which has no cgroup now",
			  spec->name, spec->cgroup ?: spec->unit);
	if (spec->pid && !instance->founder.pid && !is_waiting(instance))
		log_about(LOG_WARNING, spec->name, "%s: there is no process %" PRIu64, spec->name,
			  spec->pid);
}
