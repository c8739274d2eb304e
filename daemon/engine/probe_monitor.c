#include "engine/probe_monitor.h"

#include "base/loop.h"
#include "engine/host_monitor.h"
#include "engine/transaction.h"
#include "source/dynamic_event.h"

#define POLL_NS NS_PER_S
#define CACHE_NS (3 * NS_PER_S)
/* A file that was written in place is left alone until it has been unchanged for this long. */
#define SETTLE_NS (500 * NS_PER_MS)

struct collection {
	struct job job;
	struct engine *engine;
	bool is_left;
};

/* Returns false without memory. `done` frees the collection. */
static bool submit(struct engine *engine, void (*run)(struct job *job),
		   void (*done)(struct job *job))
{
	struct collection *collection = malloc(sizeof(*collection));

	if (!collection)
		return false;
	*collection = (struct collection){ { .run = run, .done = done }, .engine = engine };
	worker_submit_last(engine->runtime.worker, &collection->job);
	return true;
}

void probe_monitor_update(struct engine *engine)
{
	bool is_needed = engine->has_unremoved_probes;

	LIST_EACH(struct subscription, sub, &engine->subscriptions, link) {
		subscription_report_misses(sub);
		is_needed |= sub->names_files || source_list_has_probes(&sub->sources);
	}
	if (is_needed && !evtimer_pending(engine->probe_timer, NULL))
		loop_timer_set(engine->probe_timer, POLL_NS);
}

void probe_monitor_on_timer(int fd, short what, void *userdata)
{
	struct engine *engine = userdata;

	if (engine->has_unremoved_probes)
		probe_monitor_collect(engine);
	transaction_follow_host(engine, HOST_PROBES);
}

void probe_monitor_expire_cache(struct engine *engine)
{
	if (source_has_cache())
		loop_timer_set(engine->cache_timer, CACHE_NS);
}

/* A slow lookup may have run since the timer fired. */
static void forget(struct job *job)
{
	if (clock_mono_ns() - source_last_lookup_ns() >= CACHE_NS / 2)
		source_forget();
}

static void on_forgotten(struct job *job)
{
	struct collection *collection = CONTAINER_OF(job, struct collection, job);

	probe_monitor_expire_cache(collection->engine);
	free(collection);
}

void probe_monitor_on_cache_timer(int fd, short what, void *userdata)
{
	submit(userdata, forget, on_forgotten);
}

static void collect(struct job *job)
{
	struct collection *collection = CONTAINER_OF(job, struct collection, job);

	collection->is_left =
		dynamic_events_collect(collection->engine->runtime.catalog.dynamic_events);
}

static void on_collected(struct job *job)
{
	struct collection *collection = CONTAINER_OF(job, struct collection, job);

	collection->engine->has_unremoved_probes = collection->is_left;
	if (collection->is_left)
		loop_timer_set(collection->engine->probe_timer, POLL_NS);
	free(collection);
}

void probe_monitor_collect(struct engine *engine)
{
	engine->has_unremoved_probes = !submit(engine, collect, on_collected);
}

bool probe_monitor_files_changed(struct subscription *sub)
{
	if (!sub->names_files)
		return false;
	if (source_list_is_overwritten(&sub->sources))
		return true;

	CLEANUP(close_fd) int root_fd = scope_open_root(&sub->scope);

	if (root_fd < 0)
		return false;

	struct source_origin origin = { &sub->runtime->catalog, .root_fd = root_fd };
	uint64_t stamp = source_list_stamp(sub->spec, &origin), now_ns = clock_mono_ns();
	bool has_changed = stamp != sub->sources.stamp;

	sub->sources.stamp = stamp;
	if (!sub->overwritten_ns)
		return has_changed;
	if (has_changed)
		sub->overwritten_ns = now_ns;
	if (now_ns < sub->overwritten_ns + SETTLE_NS)
		return false;
	sub->overwritten_ns = 0;
	return true;
}
