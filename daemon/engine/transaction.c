#include "engine/transaction.h"

#include <malloc.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "engine/reload_report.h"
#include "engine/host.h"
#include "engine/planner.h"
#include "engine/sub_op.h"

/* A hit that was under way at the switch is stamped a moment later. */
#define SETTLE_NS (200 * NS_PER_US)
#define RETRY_NS NS_PER_S

static void begin(struct change *change);

static struct change *change_of(struct job *job)
{
	return CONTAINER_OF(job, struct change, job);
}

static struct pump *pump_of(const struct change *change)
{
	return change->engine->site.surroundings.pump;
}

static void run_on(struct worker *worker, struct change *change, void (*run)(struct job *job),
		   void (*done)(struct job *job))
{
	change->job = (struct job){ .run = run, .done = done };
	worker_submit(worker, &change->job);
}

static void close_waste(struct job *job)
{
	struct change *change = change_of(job);

	LIST_EACH(struct instance, instance, &change->waste, link)
		instance_close(instance);
	feed_free(change->new_task_feed);
	feed_free(change->old_task_feed);
	config_free(change->config);
}

static void trim(struct job *job)
{
	malloc_trim(0);
	free(job);
}

/* Planning builds each subscription afresh, and malloc would keep that memory for good. */
static void return_memory(struct worker *worker)
{
	struct job *job = calloc(1, sizeof(*job));

	if (job) {
		job->run = trim;
		worker_submit(worker, job);
	}
}

static void on_closed(struct job *job)
{
	struct change *change = change_of(job);
	struct engine *engine = change->engine;
	bool has_freed = change->config || !list_empty(&change->waste);

	LIST_EACH(struct instance, instance, &change->waste, link)
		instance_free(instance);
	if (has_freed && change->kind != CHANGE_STOP)
		return_memory(engine->site.worker);
	LIST_EACH(struct step, step, &change->steps, link)
		free(step);
	strv_clear(&change->errors);
	list_remove(&change->link);
	free(change);
	if (!list_empty(&engine->changes))
		begin(CONTAINER_OF(engine->changes.next, struct change, link));
}

static void conclude(struct change *change)
{
	struct engine *engine = change->engine;

	bulletin_publish(change);
	engine->is_loaded |= change->kind == CHANGE_LOAD && change->result == CHANGE_DONE;
	engine->cpu_count = cpuset_count(&engine->site.online);
	ksyms_collect(engine->site.surroundings.ksyms);
	if (change->wants_retry)
		loop_timer_set(engine->retry_timer, RETRY_NS);
	if (change->done)
		change->done(change);
	if (engine->hooks.changed)
		engine->hooks.changed(engine->hooks.changed_userdata);
	run_on(engine->site.worker, change, close_waste, on_closed);
}

static void enlist(struct change *change, struct step *step)
{
	struct engine *engine = change->engine;
	struct instance *from = step->from, *to = step->to;
	const struct instance *either = step_subject(step);
	struct channel *channel = either->subscription->channel;

	if (to == from)
		return;
	if (to)
		list_append(from ? &from->link : &engine->instances, &to->link);
	if (from) {
		list_remove(&from->link);
		list_append(&change->waste, &from->link);
	}
	if (!either->tracer.serial && to)
		hub_list(&engine->hub, channel);
	else if (!either->tracer.serial)
		hub_retire(&engine->hub, channel, clock_mono_ns());
	else if (!to)
		list_append(&engine->ended_traces, &channel->link);
	else if (!from)
		engine->traces_begun++;
}

static void finish(struct alarm *alarm)
{
	struct change *change = CONTAINER_OF(alarm, struct change, alarm);
	struct engine *engine = change->engine;

	LIST_EACH(struct step, step, &change->steps, link) {
		step_finish(step, alarm->at_ns);
		enlist(change, step);
	}
	if (change->old_task_feed)
		feed_detach(TAKE(engine->task_feed));
	if (change->new_task_feed) {
		engine->task_feed = TAKE(change->new_task_feed);
		engine->task_feed_is_stale = false;
		feed_release(engine->task_feed);
	}
	conclude(change);
	engine_sweep(engine);
}

static void await_stream(struct job *job)
{
	struct change *change = change_of(job);

	alarm_set(&change->alarm, pump_of(change), clock_mono_ns() + SETTLE_NS);
}

static void do_nothing(struct job *job)
{
}

static void on_switched(struct job *job)
{
	struct change *change = change_of(job);
	struct engine *engine = change->engine;
	struct witness *witness = engine->site.surroundings.witness;

	if (change->new_task_feed)
		witness_resync(witness);
	/* A first subscription is not live before /proc has been read, unless the reader is stuck.
	 */
	if (!change->new_task_feed || change->old_task_feed || !witness_reader_keeps_up(witness))
		await_stream(job);
	else
		run_on(engine->proc_reader, change, do_nothing, await_stream);
}

static void switch_feeds(struct job *job)
{
	struct change *change = change_of(job);

	feed_switch(NULL, change->new_task_feed);
	LIST_EACH(struct step, step, &change->steps, link)
		step_switch(step);
	feed_switch(change->old_task_feed, NULL);
}

static int attach(struct change *change, struct error *err)
{
	struct engine *engine = change->engine;
	const struct engine_hooks *hooks = &engine->hooks;
	int r = change->new_task_feed ? feed_attach(change->new_task_feed, pump_of(change), err)
				      : 0;

	LIST_EACH(struct step, step, &change->steps, link)
		if (r == 0)
			r = step_attach(step, &engine->hub, pump_of(change), err);
	if (r == 0 && change->kind == CHANGE_LOAD && hooks->configure)
		r = hooks->configure(hooks->configure_userdata, &change->settings, err);
	return r;
}

static void commit(struct change *change)
{
	uint64_t now_ns = clock_mono_ns();

	if (change->old_task_feed)
		feed_hold(change->old_task_feed, NULL);
	if (change->new_task_feed) {
		witness_listen(change->engine->site.surroundings.witness, change->new_task_feed);
		feed_hold(change->new_task_feed, NULL);
	}
	LIST_EACH(struct step, step, &change->steps, link)
		step_commit(step, now_ns);
	run_on(change->engine->site.worker, change, switch_feeds, on_switched);
}

static void abandon(struct change *change)
{
	LIST_EACH(struct step, step, &change->steps, link) {
		step_abandon(step);
		if (step->to && step->to != step->from)
			list_append(&change->waste, &step->to->link);
	}
	if (change->new_task_feed)
		feed_detach(change->new_task_feed);
	change->old_task_feed = NULL;
	conclude(change);
	hub_flush(&change->engine->hub);
}

static void on_planned(struct job *job)
{
	struct change *change = change_of(job);
	bool is_idle = change->kind == CHANGE_FOLLOW_HOST && list_empty(&change->steps) &&
		       !change->new_task_feed;
	struct error err;

	if (change->result == CHANGE_DONE && change->kind != CHANGE_CHECK && !is_idle) {
		int r = attach(change, &err);

		if (r == 0) {
			commit(change);
			return;
		}
		planner_refuse(change, CHANGE_FAILED, &err);
	}
	abandon(change);
}

static void plan(struct job *job)
{
	planner_run(change_of(job));
}

static void begin(struct change *change)
{
	if (change->kind == CHANGE_TRACE)
		change->traces_before = engine_count_traces(change->engine);
	run_on(change->engine->site.worker, change, plan, on_planned);
}

int change_submit(struct engine *engine, const struct change *wanted)
{
	struct change *change = engine->is_stopping ? NULL : malloc(sizeof(*change));

	if (!change) {
		config_free(wanted->config);
		return engine->is_stopping ? -ESHUTDOWN : -ENOMEM;
	}
	*change = *wanted;
	change->engine = engine;
	list_init(&change->steps);
	list_init(&change->waste);
	alarm_init(&change->alarm, finish);
	engine->is_stopping = change->kind == CHANGE_STOP;
	list_append(&engine->changes, &change->link);
	if (engine->changes.next == &change->link)
		begin(change);
	return 0;
}

struct change *change_find_waiting(const struct engine *engine, enum change_kind kind)
{
	if (engine->changes.prev == engine->changes.next)
		return NULL;

	struct change *last = CONTAINER_OF(engine->changes.prev, struct change, link);

	return last->kind == kind ? last : NULL;
}

void change_follow_host(struct engine *engine, unsigned what)
{
	struct change *waiting = change_find_waiting(engine, CHANGE_FOLLOW_HOST);

	if (waiting)
		waiting->host_changes |= what;
	else if (change_submit(engine, &(struct change){ CHANGE_FOLLOW_HOST,
							 .host_changes = what }) == -ENOMEM)
		loop_timer_set(engine->retry_timer, RETRY_NS);
}

void change_put_errors(const struct change *change, struct text *out)
{
	for (size_t i = 0; i < change->errors.count; i++)
		text_printf(out, "%s%s", i ? "\n" : "", change->errors.items[i]);
}
