#include "base/loop.h"
#include "base/service_manager.h"
#include "engine/host_monitor.h"
#include "engine/probe_monitor.h"
#include "engine/transaction.h"
#include "perf/cpus.h"
#include "source/dynamic_event.h"

#define SWEEP_NS (500 * NS_PER_MS)

DEFINE_CLEANUP(struct engine *, engine_free);

static void on_feedback_due(struct stream_timer *timer)
{
	struct engine *engine = CONTAINER_OF(timer, struct engine, feedback_timer);

	feedback_advance(&engine->feedback, timer->at_ns, clock_mono_ns());
}

static void on_flush(void *userdata)
{
	struct engine *engine = userdata;
	struct stream_timer *timer = &engine->feedback_timer;

	if (engine->status.is_stopping)
		feedback_release_all(&engine->feedback);
	else
		feedback_observe(&engine->feedback, clock_mono_ns());
	registry_flush(&engine->registry);
	backlog_make_room(0);
	memory_limits_adjust_oom_score();

	uint64_t due_ns = feedback_due_ns(&engine->feedback);

	if (due_ns != FEEDBACK_NEVER && (!stream_timer_is_set(timer) || due_ns < timer->at_ns))
		stream_timer_set(timer, engine->runtime.drain, due_ns);
}

static void on_passed(void *userdata, uint64_t oldest_ns)
{
	tracker_trim(((struct engine *)userdata)->runtime.tracker, oldest_ns);
}

static void on_detached(void *userdata, const struct process *process)
{
	LIST_EACH(struct subscription, sub, &((struct engine *)userdata)->subscriptions, link)
		subscription_report_detached(sub, process);
}

static void on_host_changed(void *userdata, unsigned what)
{
	struct engine *engine = userdata;

	if (what & HOST_CLOCK) {
		wallclock_sync(&engine->registry.timeline.clock);
		tracker_sync_boot_clock(engine->runtime.tracker);
	}
	if (what & HOST_UNLOADS)
		ksyms_forget_modules(engine->runtime.ksyms);
	transaction_follow_host(engine, what);
}

static void on_retry(int fd, short what, void *userdata)
{
	transaction_follow_host(userdata, HOST_CPUS | HOST_CGROUPS);
}

static void on_sweep(int fd, short what, void *userdata)
{
	engine_sweep(userdata);
}

static int start_parts(struct engine *engine, struct event_base *base, struct error *err)
{
	struct drain_hooks hooks = { on_flush, on_passed, engine };
	struct runtime *runtime = &engine->runtime;
	int r;

	if ((r = worker_new(base, 1, &runtime->worker, err)) < 0 ||
	    (r = worker_new(base, PROC_THREADS, &engine->proc_worker, err)) < 0 ||
	    (r = cpus_read_list(CPUS_DIRECTORY, "possible", &runtime->possible, err)) < 0 ||
	    (r = cpus_read_list(CPUS_DIRECTORY, "online", &runtime->online, err)) < 0 ||
	    (r = drain_new(base, &hooks, &runtime->drain, err)) < 0 ||
	    (r = host_monitor_new(base, on_host_changed, engine, &engine->host, err)) < 0 ||
	    (r = tracker_new(runtime->drain, engine->proc_worker, &runtime->tracker, err)) < 0)
		return r;
	runtime->tracker->stacks.ksyms = runtime->ksyms;
	runtime->catalog.has_global_pids = runtime->tracker->has_global_pids;
	runtime->catalog.inotify_fd = host_monitor_inotify_fd(engine->host);
	runtime->tracker->cache.tasks.on_detached = on_detached;
	runtime->tracker->cache.tasks.userdata = engine;
	return self_learn(&runtime->self, runtime->worker, engine->proc_worker,
			  runtime->catalog.tracefs, err);
}

int engine_new(struct event_base *base, struct tracefs *tracefs, const char *config_path,
	       struct engine **ret, struct error *err)
{
	CLEANUP(engine_freep) struct engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return error_no_memory(err);
	registry_init(&engine->registry);
	feedback_init(&engine->feedback, &engine->registry);
	stream_timer_init(&engine->feedback_timer, on_feedback_due);
	sideband_set_init(&engine->sideband);
	list_init(&engine->subscriptions);
	list_init(&engine->transactions);
	list_init(&engine->ended_traces);
	engine->config_path = config_path;
	engine->runtime.catalog.tracefs = tracefs;
	engine->runtime.catalog.dynamic_events = dynamic_events_new(tracefs);
	engine->runtime.ksyms = ksyms_new("/proc/kallsyms");
	engine->cpus = cpus_new(CPUS_DIRECTORY);
	engine->sweep_timer = evtimer_new(base, on_sweep, engine);
	engine->retry_timer = evtimer_new(base, on_retry, engine);
	engine->probe_timer = evtimer_new(base, probe_monitor_on_timer, engine);
	engine->cache_timer = evtimer_new(base, probe_monitor_on_cache_timer, engine);
	if (!engine->runtime.catalog.dynamic_events || !engine->cache_timer ||
	    !engine->probe_timer || !engine->runtime.ksyms || !engine->cpus ||
	    !engine->sweep_timer || !engine->retry_timer)
		return error_no_memory(err);

	/* The probe files are open now, and there is no other thread yet. */
	service_drop_dac_override();

	int r = start_parts(engine, base, err);

	if (r == 0)
		*ret = TAKE(engine);
	return r;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	engine->status.is_stopping = true;
	worker_free(engine->runtime.worker);
	worker_free(engine->proc_worker);
	dynamic_events_free(engine->runtime.catalog.dynamic_events);
	tracker_free(engine->runtime.tracker);
	drain_free(engine->runtime.drain);
	ksyms_free(engine->runtime.ksyms);
	host_monitor_free(engine->host);
	cpus_free(engine->cpus);
	loop_event_free(engine->sweep_timer);
	loop_event_free(engine->retry_timer);
	loop_event_free(engine->probe_timer);
	loop_event_free(engine->cache_timer);
	LIST_EACH(struct channel, channel, &engine->ended_traces, link)
		channel_free(channel);
	registry_clear(&engine->registry);
	strv_clear(&engine->status.start_errors);
	free(engine);
}

bool engine_await_idle(struct engine *engine)
{
	return worker_await_idle(engine->proc_worker, 1);
}

struct engine_hooks *engine_hooks(struct engine *engine)
{
	return &engine->hooks;
}

struct channel_registry *engine_registry(struct engine *engine)
{
	return &engine->registry;
}

const struct engine_status *engine_status(const struct engine *engine)
{
	return &engine->status;
}

struct source_catalog *engine_catalog(struct engine *engine)
{
	return &engine->runtime.catalog;
}

void engine_submit_lookup(struct engine *engine, struct job *job)
{
	worker_submit(engine->runtime.worker, job);
}

void engine_finish_lookup(struct engine *engine)
{
	probe_monitor_expire_cache(engine);
}

void engine_note_reader_progress(struct engine *engine)
{
	drain_retry(engine->runtime.drain);
}

struct waiter {
	struct stream_timer timer;
	struct engine *engine;
	uint64_t time_ns;
	struct notice *mark; /* or NULL */
	void (*done)(void *userdata, uint64_t time_ns);
	void *userdata;
};

static void on_waiter_due(struct stream_timer *timer)
{
	struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);
	struct drain *drain = waiter->engine->runtime.drain;

	if (drain_waiting_ns(drain) <= waiter->time_ns) {
		stream_timer_set(timer, drain, clock_mono_ns());
		return;
	}
	if (waiter->mark)
		registry_add_notice(&waiter->engine->registry, waiter->mark);
	waiter->done(waiter->userdata, waiter->time_ns);
	free(waiter);
}

static int add_waiter(const struct waiter *template)
{
	struct waiter *waiter = malloc(sizeof(*waiter));

	if (!waiter)
		return -ENOMEM;
	*waiter = *template;
	stream_timer_init(&waiter->timer, on_waiter_due);
	stream_timer_set(&waiter->timer, waiter->engine->runtime.drain, waiter->time_ns);
	return 0;
}

int engine_await_events(struct engine *engine, engine_done_fn *done, void *userdata)
{
	return add_waiter(&(struct waiter){
		.engine = engine, .time_ns = clock_mono_ns(), .done = done, .userdata = userdata });
}

int engine_add_mark(struct engine *engine, struct notice *mark, engine_done_fn *done,
		    void *userdata)
{
	int r = add_waiter(
		&(struct waiter){ .engine = engine, mark->time_ns, mark, done, userdata });

	if (r < 0) {
		free(mark->text);
		free(mark);
	}
	return r;
}

struct subscription *engine_find(const struct engine *engine, const char *name)
{
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		if (strcmp(sub->spec->name, name) == 0)
			return sub;
	return NULL;
}

bool engine_has_subscription(const struct engine *engine, const char *name)
{
	return engine_find(engine, name);
}

void engine_visit(const struct subscription *sub, subscription_visitor *visit, void *userdata)
{
	visit(userdata, &(struct subscription_info){
				sub->spec,
				&sub->sources,
				sub->channel,
				sub->summary_encoder,
				.pairs = sub->pairs ? pairs_counts(sub->pairs) : NULL,
				.ring_bytes = sub->evlist ? evlist_ring_bytes(sub->evlist) : 0,
				.is_trace = sub->tracer.serial,
				.is_paused = sub->is_paused,
				.is_waiting = !sub->evlist || scope_is_waiting(&sub->scope),
				.is_live = sub->is_live,
			});
}

void engine_each_subscription(const struct engine *engine, subscription_visitor *visit,
			      void *userdata)
{
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		engine_visit(sub, visit, userdata);
}

void engine_sweep(struct engine *engine)
{
	LIST_EACH(struct channel, channel, &engine->ended_traces, link) {
		registry_drop_finished(channel);
		if (list_empty(&channel->cursors))
			channel_free(channel);
	}
	if (registry_sweep(&engine->registry, clock_mono_ns()) ||
	    !list_empty(&engine->ended_traces))
		loop_timer_set(engine->sweep_timer, SWEEP_NS);
}

size_t engine_count_traces(struct engine *engine)
{
	size_t count = 0;

	engine_sweep(engine);
	LIST_EACH(struct subscription, sub, &engine->subscriptions, link)
		count += sub->tracer.serial != 0;
	LIST_EACH(struct channel, channel, &engine->ended_traces, link)
		count++;
	return count;
}
