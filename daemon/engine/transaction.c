#include "engine/transaction.h"

#include <malloc.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "engine/host.h"
#include "engine/planner.h"
#include "engine/reload_report.h"
#include "engine/sub_op.h"

/* A hit that was under way at the switch is stamped a moment later. */
#define SETTLE_NS (200 * NS_PER_US)
#define RETRY_NS NS_PER_S

static void begin(struct transaction *transaction);

static struct transaction *transaction_of(struct job *job)
{
	return CONTAINER_OF(job, struct transaction, job);
}

static struct drain *drain_of(const struct transaction *transaction)
{
	return transaction->engine->runtime.surroundings.drain;
}

static void run_on(struct worker *worker, struct transaction *transaction,
		   void (*run)(struct job *job), void (*done)(struct job *job))
{
	transaction->job = (struct job){ .run = run, .done = done };
	worker_submit(worker, &transaction->job);
}

static void close_waste(struct job *job)
{
	struct transaction *transaction = transaction_of(job);

	LIST_EACH(struct instance, instance, &transaction->waste, link)
		instance_close(instance);
	evlist_free(transaction->new_task_evlist);
	evlist_free(transaction->old_task_evlist);
	config_free(transaction->config);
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
	struct transaction *transaction = transaction_of(job);
	struct engine *engine = transaction->engine;
	bool has_freed = transaction->config || !list_empty(&transaction->waste);

	LIST_EACH(struct instance, instance, &transaction->waste, link)
		instance_free(instance);
	if (has_freed && transaction->kind != TRANSACTION_STOP)
		return_memory(engine->runtime.worker);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		free(op);
	strv_clear(&transaction->errors);
	list_remove(&transaction->link);
	free(transaction);
	if (!list_empty(&engine->transactions))
		begin(CONTAINER_OF(engine->transactions.next, struct transaction, link));
}

static void conclude(struct transaction *transaction)
{
	struct engine *engine = transaction->engine;

	reload_report_publish(transaction);
	engine->is_loaded |=
		transaction->kind == TRANSACTION_LOAD && transaction->result == TRANSACTION_DONE;
	engine->cpu_count = cpuset_count(&engine->runtime.online);
	ksyms_collect(engine->runtime.surroundings.ksyms);
	if (transaction->wants_retry)
		loop_timer_set(engine->retry_timer, RETRY_NS);
	if (transaction->done)
		transaction->done(transaction);
	if (engine->hooks.changed)
		engine->hooks.changed(engine->hooks.changed_userdata);
	run_on(engine->runtime.worker, transaction, close_waste, on_closed);
}

static void enlist(struct transaction *transaction, struct sub_op *op)
{
	struct engine *engine = transaction->engine;
	struct instance *from = op->from, *to = op->to;
	const struct instance *either = sub_op_subject(op);
	struct channel *channel = either->subscription->channel;

	if (to == from)
		return;
	if (to)
		list_append(from ? &from->link : &engine->instances, &to->link);
	if (from) {
		list_remove(&from->link);
		list_append(&transaction->waste, &from->link);
	}
	if (!either->tracer.serial && to)
		registry_list(&engine->registry, channel);
	else if (!either->tracer.serial)
		registry_retire(&engine->registry, channel, clock_mono_ns());
	else if (!to)
		list_append(&engine->ended_traces, &channel->link);
	else if (!from)
		engine->traces_begun++;
}

static void finish(struct stream_timer *timer)
{
	struct transaction *transaction = CONTAINER_OF(timer, struct transaction, timer);
	struct engine *engine = transaction->engine;

	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		sub_op_finish(op, timer->at_ns);
		enlist(transaction, op);
	}
	if (transaction->old_task_evlist)
		evlist_detach(TAKE(engine->task_evlist));
	if (transaction->new_task_evlist) {
		engine->task_evlist = TAKE(transaction->new_task_evlist);
		engine->task_evlist_is_stale = false;
		evlist_release(engine->task_evlist);
	}
	conclude(transaction);
	engine_sweep(engine);
}

static void await_stream(struct job *job)
{
	struct transaction *transaction = transaction_of(job);

	stream_timer_set(&transaction->timer, drain_of(transaction), clock_mono_ns() + SETTLE_NS);
}

static void do_nothing(struct job *job)
{
}

static void on_switched(struct job *job)
{
	struct transaction *transaction = transaction_of(job);
	struct engine *engine = transaction->engine;
	struct witness *witness = engine->runtime.surroundings.witness;

	if (transaction->new_task_evlist)
		witness_resync(witness);
	/* A first subscription is not live before /proc has been read, unless the reader is stuck.
	 */
	if (!transaction->new_task_evlist || transaction->old_task_evlist ||
	    !witness_reader_keeps_up(witness))
		await_stream(job);
	else
		run_on(engine->proc_reader, transaction, do_nothing, await_stream);
}

static void switch_evlists(struct job *job)
{
	struct transaction *transaction = transaction_of(job);

	evlist_switch(NULL, transaction->new_task_evlist);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		sub_op_switch(op);
	evlist_switch(transaction->old_task_evlist, NULL);
}

static int attach(struct transaction *transaction, struct error *err)
{
	struct engine *engine = transaction->engine;
	const struct engine_hooks *hooks = &engine->hooks;
	int r = transaction->new_task_evlist
			? evlist_attach(transaction->new_task_evlist, drain_of(transaction), err)
			: 0;

	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		if (r == 0)
			r = sub_op_attach(op, &engine->registry, drain_of(transaction), err);
	if (r == 0 && transaction->kind == TRANSACTION_LOAD && hooks->configure)
		r = hooks->configure(hooks->configure_userdata, &transaction->settings, err);
	return r;
}

static void commit(struct transaction *transaction)
{
	uint64_t now_ns = clock_mono_ns();

	if (transaction->old_task_evlist)
		evlist_hold(transaction->old_task_evlist, NULL);
	if (transaction->new_task_evlist) {
		witness_listen(transaction->engine->runtime.surroundings.witness,
			       transaction->new_task_evlist);
		evlist_hold(transaction->new_task_evlist, NULL);
	}
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		sub_op_commit(op, now_ns);
	run_on(transaction->engine->runtime.worker, transaction, switch_evlists, on_switched);
}

static void abandon(struct transaction *transaction)
{
	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		sub_op_abandon(op);
		if (op->to && op->to != op->from)
			list_append(&transaction->waste, &op->to->link);
	}
	if (transaction->new_task_evlist)
		evlist_detach(transaction->new_task_evlist);
	transaction->old_task_evlist = NULL;
	conclude(transaction);
	registry_flush(&transaction->engine->registry);
}

static void on_planned(struct job *job)
{
	struct transaction *transaction = transaction_of(job);
	bool is_idle = transaction->kind == TRANSACTION_FOLLOW_HOST &&
		       list_empty(&transaction->ops) && !transaction->new_task_evlist;
	struct error err;

	if (transaction->result == TRANSACTION_DONE && transaction->kind != TRANSACTION_CHECK &&
	    !is_idle) {
		int r = attach(transaction, &err);

		if (r == 0) {
			commit(transaction);
			return;
		}
		planner_refuse(transaction, TRANSACTION_FAILED, &err);
	}
	abandon(transaction);
}

static void plan(struct job *job)
{
	planner_run(transaction_of(job));
}

static void begin(struct transaction *transaction)
{
	if (transaction->kind == TRANSACTION_TRACE)
		transaction->traces_before = engine_count_traces(transaction->engine);
	run_on(transaction->engine->runtime.worker, transaction, plan, on_planned);
}

int transaction_submit(struct engine *engine, const struct transaction *wanted)
{
	struct transaction *transaction = engine->is_stopping ? NULL : malloc(sizeof(*transaction));

	if (!transaction) {
		config_free(wanted->config);
		return engine->is_stopping ? -ESHUTDOWN : -ENOMEM;
	}
	*transaction = *wanted;
	transaction->engine = engine;
	list_init(&transaction->ops);
	list_init(&transaction->waste);
	stream_timer_init(&transaction->timer, finish);
	engine->is_stopping = transaction->kind == TRANSACTION_STOP;
	list_append(&engine->transactions, &transaction->link);
	if (engine->transactions.next == &transaction->link)
		begin(transaction);
	return 0;
}

struct transaction *transaction_find_waiting(const struct engine *engine,
					     enum transaction_kind kind)
{
	if (engine->transactions.prev == engine->transactions.next)
		return NULL;

	struct transaction *last =
		CONTAINER_OF(engine->transactions.prev, struct transaction, link);

	return last->kind == kind ? last : NULL;
}

void transaction_follow_host(struct engine *engine, unsigned what)
{
	struct transaction *waiting = transaction_find_waiting(engine, TRANSACTION_FOLLOW_HOST);

	if (waiting)
		waiting->host_changes |= what;
	else if (transaction_submit(engine, &(struct transaction){ TRANSACTION_FOLLOW_HOST,
								   .host_changes = what }) ==
		 -ENOMEM)
		loop_timer_set(engine->retry_timer, RETRY_NS);
}

void transaction_put_errors(const struct transaction *transaction, struct text *out)
{
	for (size_t i = 0; i < transaction->errors.count; i++)
		text_printf(out, "%s%s", i ? "\n" : "", transaction->errors.items[i]);
}
