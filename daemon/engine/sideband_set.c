#include "engine/sideband_set.h"

#include "base/clock.h"
#include "process/tracker_input.h"

struct input {
	struct list link;
	struct scope scope; /* Until it is opened, this borrows from its first subscription. */
	char *path;         /* of its cgroup, once it is open */
	const struct spec *first_user;
	struct tracker_need need;
	struct tracker_input *handler;
	struct evlist *evlist;
	bool is_kept; /* A running one that the transaction still needs. */
};

void sideband_set_init(struct sideband_set *set)
{
	list_init(&set->running);
	list_init(&set->opened);
	list_init(&set->retired);
}

static void input_free(struct input *input)
{
	list_remove(&input->link);
	evlist_switch(input->evlist, NULL);
	evlist_free(input->evlist);
	tracker_input_free(input->handler);
	tracker_need_clear(&input->need);
	free(input->path);
	free(input);
}

static void move(struct input *input, struct list *to)
{
	list_remove(&input->link);
	list_append(to, &input->link);
}

/* Inputs of different kinds never have the same attributes, and the one for tasks has none. */
static bool is_of_kind(const struct input *input, unsigned kind)
{
	return kind ? input->need.attrs & kind : input->need.tasks;
}

/* Adds the part of a subscription's need that is of one kind to the input for that scope. */
static int want(struct sideband_set *set, const struct subscription *sub, const struct scope *scope,
		unsigned kind)
{
	struct input *input = NULL;

	if (kind && !(sub->enricher.need.attrs & kind))
		return 0;
	LIST_EACH(struct input, each, &set->opened, link)
		if (is_of_kind(each, kind) && scope_equal(&each->scope, scope))
			input = each;
	if (!input) {
		if (!(input = malloc(sizeof(*input))))
			return -ENOMEM;
		*input = (struct input){ .scope = *scope,
					 .first_user = sub->spec,
					 .need.tasks = !kind };
		list_append(&set->opened, &input->link);
	}
	input->scope.root.since_ticks = MIN(input->scope.root.since_ticks, scope->root.since_ticks);
	return tracker_need_add(&input->need, &sub->enricher.need, kind);
}

int sideband_set_want(struct sideband_set *set, struct subscription *sub, bool will_run)
{
	int r = want(set, sub, &SCOPE_HOST, 0);

	if (r < 0 || !will_run)
		return r;
	set->attrs |= sub->enricher.need.attrs;
	set->keeps_cgroups |= (sub->enricher.wanted & CONTEXT_CGROUP) != 0;
	set->preloads_all |= sub->enricher.need.attrs & ATTR(NAMESPACES) &&
			     (!sub->scope.pid || sub->spec->subject);
	return want(set, sub, &SCOPE_HOST, ATTRS_ALL & ~ATTRS_IN_SCOPE)
		       ?: want(set, sub, sub->scope.is_open_to_all ? &SCOPE_HOST : &sub->scope,
			       ATTRS_IN_SCOPE);
}

static bool covers(const struct input *input, const struct input *part)
{
	return scope_covers(&input->scope, &part->scope) &&
	       tracker_need_covers(&input->need, &part->need);
}

static struct input *find_cover(const struct list *inputs, const struct input *part)
{
	LIST_EACH(struct input, input, inputs, link)
		if (input != part && covers(input, part))
			return input;
	return NULL;
}

static struct input *find_same(const struct list *inputs, const struct input *wanted)
{
	LIST_EACH(struct input, input, inputs, link)
		if (covers(input, wanted) && scope_equal(&input->scope, &wanted->scope) &&
		    tracker_need_covers(&wanted->need, &input->need) &&
		    input->need.ring_bytes == wanted->need.ring_bytes)
			return input;
	return NULL;
}

static int open_input(struct input *input, struct runtime *runtime, size_t room_bytes,
		      struct error *err)
{
	CLEANUP(evlist_config_clear) struct evlist_config config = { .cpus = runtime->online };
	int r = tracker_input_new(runtime->tracker, &input->need, &runtime->catalog,
				  cpuset_count(&runtime->online), &config, &input->handler, err);

	if (r < 0)
		return r;
	/* Where memory is short, a small ring is better than no subscription. */
	while (config.ring_bytes > TRACKER_INPUT_RING_MIN_BYTES &&
	       evlist_memory_needed(&config, &runtime->online, 1) > room_bytes / 3)
		config.ring_bytes /= 2;
	while (((r = scope_open_evlist(&input->scope, &config, &runtime->online, false,
				       runtime->worker, &input->evlist, err)) == -EPERM ||
		r == -ENOMEM) &&
	       config.ring_bytes > TRACKER_INPUT_RING_MIN_BYTES)
		config.ring_bytes /= 2;
	return MIN(r, 0);
}

/* Mappings that were made in a scope that no running input covers have gone unreported. */
static bool restarts_maps(const struct sideband_set *set, const struct input *wanted)
{
	return wanted->need.attrs & ATTR(MAPS) &&
	       !find_cover(&set->running,
			   &(struct input){ .scope = wanted->scope, .need.attrs = ATTR(MAPS) });
}

int sideband_set_open(struct sideband_set *set, struct runtime *runtime,
		      const struct memory_plan *memory, struct error *err)
{
	LIST_EACH(struct input, wanted, &set->opened, link) {
		struct input *cover = find_cover(&set->opened, wanted);

		if (cover) {
			cover->need.ring_bytes =
				MAX(cover->need.ring_bytes, wanted->need.ring_bytes);
			input_free(wanted);
		}
	}
	set->restarted = set->is_stale ? set->attrs : 0;
	LIST_EACH(struct input, wanted, &set->opened, link) {
		struct input *kept = set->is_stale ? NULL : find_same(&set->running, wanted);
		int r = kept ? 0 : open_input(wanted, runtime, memory_plan_room(memory), err);

		/* One that gives more than is needed will do, so that a removal cannot fail. */
		if (r < 0 && !set->is_stale)
			kept = find_cover(&set->running, wanted);
		if (r < 0 && !kept && r != -ESRCH)
			return wanted->need.tasks ? r
						  : spec_locate(wanted->first_user, NULL, r, err);
		if (restarts_maps(set, wanted))
			set->restarted |= ATTR(MAPS);
		if (kept)
			kept->is_kept = true;
		/* The path tells later which cgroups are inside this one. */
		if (wanted->evlist && wanted->scope.cgroup.path)
			wanted->scope.cgroup.path = wanted->path =
				strdup(wanted->scope.cgroup.path);
		if (!wanted->evlist)
			input_free(wanted);
	}
	return 0;
}

int sideband_set_attach(struct sideband_set *set, struct runtime *runtime, struct error *err)
{
	int r = 0;

	LIST_EACH(struct input, input, &set->opened, link) {
		tracker_input_set_handler(input->handler, input->evlist);
		r = r ?: evlist_attach(input->evlist, runtime->drain, err);
	}
	return r;
}

static void retire(struct sideband_set *set, struct input *input)
{
	if (input->evlist)
		evlist_detach(input->evlist);
	move(input, &set->retired);
}

void sideband_set_abandon(struct sideband_set *set)
{
	LIST_EACH(struct input, input, &set->opened, link)
		retire(set, input);
	LIST_EACH(struct input, input, &set->running, link)
		input->is_kept = false;
	set->attrs = 0;
	set->keeps_cgroups = set->preloads_all = false;
}

void sideband_set_enable(struct sideband_set *set)
{
	LIST_EACH(struct input, input, &set->opened, link)
		evlist_switch(NULL, input->evlist);
}

void sideband_set_begin_following(struct sideband_set *set, struct tracker *tracker)
{
	uint64_t now_ns = clock_mono_ns();

	/* What is still in a ring would come too late for the versions that end here. */
	drain_sideband(tracker->scans->drain);
	tracker->preloads_all = set->preloads_all;
	tracker_follow(tracker, set->attrs | tracker->cache.followed, set->restarted,
		       set->keeps_cgroups || tracker->keeps_cgroups);
	LIST_EACH(struct input, input, &set->opened, link) {
		if (input->need.tasks) {
			/* The pause between scans is for losses, and this is none. */
			tracker->scan_ns = 0;
			tracker_lose_tasks(tracker, now_ns, now_ns);
			tracker->scan_ns = 0;
		}
	}
}

void sideband_set_retire_old(struct sideband_set *set, struct runtime *runtime)
{
	drain_sideband(runtime->drain);
	LIST_EACH(struct input, input, &set->running, link)
		if (!input->is_kept)
			retire(set, input);
	LIST_EACH(struct input, input, &set->opened, link)
		move(input, &set->running);
	tracker_follow(runtime->tracker, set->attrs, 0, set->keeps_cgroups);
	set->is_stale = false;
	sideband_set_abandon(set);
}

bool sideband_set_close_retired(struct sideband_set *set)
{
	bool has_any = !list_empty(&set->retired);

	LIST_EACH(struct input, input, &set->retired, link)
		input_free(input);
	return has_any;
}
