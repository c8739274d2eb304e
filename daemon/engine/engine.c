#include "engine/engine.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "engine/host.h"
#include "engine/transaction.h"
#include "perf/cpus.h"

#define SWEEP_NS (500 * NS_PER_MS)

DEFINE_CLEANUP(struct engine *, engine_free);

static void flush(void *userdata)
{
	registry_flush(userdata);
}

static void on_host_changed(void *userdata, unsigned what)
{
	struct engine *engine = userdata;

	if (what & HOST_CLOCK)
		wallclock_sync(&engine->registry.timeline.clock);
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
	struct runtime *runtime = &engine->runtime;
	struct surroundings *shared = &runtime->surroundings;
	int r;

	if ((r = worker_new(base, &runtime->worker, err)) < 0 ||
	    (r = worker_new(base, &engine->proc_reader, err)) < 0 ||
	    (r = cpus_read_list(CPUS_DIRECTORY, "possible", &runtime->possible, err)) < 0 ||
	    (r = cpus_read_list(CPUS_DIRECTORY, "online", &runtime->online, err)) < 0 ||
	    (r = drain_new(base, flush, &engine->registry, &shared->drain, err)) < 0 ||
	    (r = host_new(base, on_host_changed, engine, &engine->host, err)) < 0 ||
	    (r = witness_new(shared->drain, engine->proc_reader, shared->ksyms, &shared->witness,
			     err)) < 0)
		return r;
	runtime->inotify_fd = host_inotify_fd(engine->host);
	r = self_learn(&runtime->self, (struct worker *[]){ runtime->worker, engine->proc_reader },
		       runtime->tracefs, err);
	shared->in_pid_namespace = runtime->self.in_pid_namespace;
	return r;
}

int engine_new(struct event_base *base, struct tracefs *tracefs, const char *config_path,
	       struct engine **ret, struct error *err)
{
	CLEANUP(engine_freep) struct engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return error_no_memory(err);
	registry_init(&engine->registry);
	list_init(&engine->instances);
	list_init(&engine->transactions);
	list_init(&engine->ended_traces);
	engine->config_path = config_path;
	engine->runtime.tracefs = tracefs;
	engine->runtime.surroundings.ksyms = ksyms_new("/proc/kallsyms");
	engine->cpus = cpus_new(CPUS_DIRECTORY);
	engine->sweep_timer = evtimer_new(base, on_sweep, engine);
	engine->retry_timer = evtimer_new(base, on_retry, engine);
	if (!engine->runtime.surroundings.ksyms || !engine->cpus || !engine->sweep_timer ||
	    !engine->retry_timer)
		return error_no_memory(err);

	int r = start_parts(engine, base, err);
	if (r < 0)
		return r;
	*ret = TAKE(engine);
	return 0;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	engine->is_stopping = true;
	worker_free(engine->runtime.worker);
	worker_free(engine->proc_reader);
	witness_free(engine->runtime.surroundings.witness);
	drain_free(engine->runtime.surroundings.drain);
	ksyms_free(engine->runtime.surroundings.ksyms);
	host_free(engine->host);
	cpus_free(engine->cpus);
	loop_event_free(engine->sweep_timer);
	loop_event_free(engine->retry_timer);
	LIST_EACH(struct channel, channel, &engine->ended_traces, link)
		channel_free(channel);
	registry_clear(&engine->registry);
	free(engine);
}

struct instance *engine_find(const struct engine *engine, const char *name)
{
	LIST_EACH(struct instance, instance, &engine->instances, link)
		if (strcmp(instance_spec(instance)->name, name) == 0)
			return instance;
	return NULL;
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
	LIST_EACH(struct instance, instance, &engine->instances, link)
		count += instance->tracer.serial != 0;
	LIST_EACH(struct channel, channel, &engine->ended_traces, link)
		count++;
	return count;
}
