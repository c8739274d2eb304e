#include "engine/engine.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "engine/transaction.h"
#include "engine/host.h"
#include "perf/cpus.h"

#define SWEEP_NS (500 * NS_PER_MS)

DEFINE_CLEANUP(struct engine *, engine_free);

static void flush(void *userdata)
{
	hub_flush(userdata);
}

static void on_host_changed(void *userdata, unsigned what)
{
	struct engine *engine = userdata;

	if (what & HOST_CLOCK)
		wallclock_sync(&engine->hub.timeline.clock);
	change_follow_host(engine, what);
}

static void on_retry(int fd, short what, void *userdata)
{
	change_follow_host(userdata, HOST_CPUS | HOST_CGROUPS);
}

static void on_sweep(int fd, short what, void *userdata)
{
	engine_sweep(userdata);
}

static int start_parts(struct engine *engine, struct event_base *base, struct error *err)
{
	struct site *site = &engine->site;
	struct surroundings *shared = &site->surroundings;
	int r;

	if ((r = worker_new(base, &site->worker, err)) < 0 ||
	    (r = worker_new(base, &engine->proc_reader, err)) < 0 ||
	    (r = cpus_read_list(CPUS_DIRECTORY, "possible", &site->possible, err)) < 0 ||
	    (r = cpus_read_list(CPUS_DIRECTORY, "online", &site->online, err)) < 0 ||
	    (r = pump_new(base, flush, &engine->hub, &shared->pump, err)) < 0 ||
	    (r = host_new(base, on_host_changed, engine, &engine->host, err)) < 0 ||
	    (r = witness_new(shared->pump, engine->proc_reader, shared->ksyms, &shared->witness,
			     err)) < 0)
		return r;
	site->inotify_fd = host_inotify_fd(engine->host);
	r = self_learn(&site->self, (struct worker *[]){ site->worker, engine->proc_reader },
		       site->tracefs, err);
	shared->in_pid_namespace = site->self.in_pid_namespace;
	return r;
}

int engine_new(struct event_base *base, struct tracefs *tracefs, const char *config_path,
	       struct engine **ret, struct error *err)
{
	CLEANUP(engine_freep) struct engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return error_no_memory(err);
	hub_init(&engine->hub);
	list_init(&engine->instances);
	list_init(&engine->changes);
	list_init(&engine->ended_traces);
	engine->config_path = config_path;
	engine->site.tracefs = tracefs;
	engine->site.surroundings.ksyms = ksyms_new("/proc/kallsyms");
	engine->cpus = cpus_new(CPUS_DIRECTORY);
	engine->sweep_timer = evtimer_new(base, on_sweep, engine);
	engine->retry_timer = evtimer_new(base, on_retry, engine);
	if (!engine->site.surroundings.ksyms || !engine->cpus || !engine->sweep_timer ||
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
	worker_free(engine->site.worker);
	worker_free(engine->proc_reader);
	witness_free(engine->site.surroundings.witness);
	pump_free(engine->site.surroundings.pump);
	ksyms_free(engine->site.surroundings.ksyms);
	host_free(engine->host);
	cpus_free(engine->cpus);
	loop_event_free(engine->sweep_timer);
	loop_event_free(engine->retry_timer);
	LIST_EACH(struct channel, channel, &engine->ended_traces, link)
		channel_free(channel);
	hub_clear(&engine->hub);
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
		hub_drop_finished(channel);
		if (list_empty(&channel->cursors))
			channel_free(channel);
	}
	if (hub_sweep(&engine->hub, clock_mono_ns()) || !list_empty(&engine->ended_traces))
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
