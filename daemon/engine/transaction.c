#include "engine/transaction.h"

#include <malloc.h>

#include "base/loop.h"
#include "base/memory.h"
#include "engine/plan.h"
#include "engine/planner.h"
#include "engine/probe_monitor.h"
#include "engine/reload_report.h"
#include "engine/sub_op.h"
#include "engine/triggers.h"
#include "source/dynamic_event.h"

/* A hit that was under way at the switch is stamped a moment later. */
#define SETTLE_NS (200 * NS_PER_US)
#define LOADING_MAX_NS (2 * NS_PER_S)
#define RETRY_NS NS_PER_S

static void begin(struct transaction *txn);
static void finish(struct stream_timer *timer);

static struct transaction *
transaction_new(struct engine *engine, const struct engine_request *request, unsigned host_changes)
{
	struct transaction *txn = malloc(sizeof(*txn));

	if (!txn)
		return NULL;
	*txn = (struct transaction){ *request, host_changes, .engine = engine };
	list_init(&txn->ops);
	list_init(&txn->unused);
	list_init(&txn->memory.candidates);
	stream_timer_init(&txn->timer, finish);
	return txn;
}

static struct transaction *transaction_of(struct job *job)
{
	return CONTAINER_OF(job, struct transaction, job);
}

static void run_on_worker(struct transaction *txn, void (*run)(struct job *job),
			  void (*done)(struct job *job))
{
	txn->job = (struct job){ .run = run, .done = done };
	worker_submit(txn->engine->runtime.worker, &txn->job);
}

static void close_unused(struct job *job)
{
	struct transaction *txn = transaction_of(job);

	LIST_EACH(struct subscription, sub, &txn->unused, link)
		evlist_free(TAKE(sub->evlist));
	txn->closed_sideband = sideband_set_close_retired(&txn->engine->sideband);
	config_free(txn->request.config);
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
	struct transaction *txn = transaction_of(job);
	struct engine *engine = txn->engine;
	bool has_freed = txn->request.config || txn->closed_sideband || !list_empty(&txn->unused);

	LIST_EACH(struct subscription, sub, &txn->unused, link)
		subscription_free(sub);
	if (has_freed && txn->request.kind != ENGINE_STOP) {
		return_memory(engine->runtime.worker);
		probe_monitor_collect(engine);
	}
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		free(op);
	if (txn->budget_before) {
		backlog_make_room(0);
		memory_limits_adjust_oom_score();
	}
	strv_clear(&txn->request.errors);
	list_remove(&txn->link);
	free(txn);
	if (!list_empty(&engine->transactions))
		begin(CONTAINER_OF(engine->transactions.next, struct transaction, link));
}

/* While a transaction is under way, the larger of the old budget and the new one holds. */
static void settle_budget(struct transaction *txn)
{
	bool is_done = txn->request.result == ENGINE_DONE;

	if (!txn->budget_before)
		return;
	memory_set_budget(is_done ? txn->memory.limits[LIMIT_BUDGET].bytes : txn->budget_before);
	if (is_done)
		txn->engine->max_memory = txn->max_memory;
}

static void conclude(struct transaction *txn)
{
	const struct engine_request *request = &txn->request;
	struct engine *engine = txn->engine;

	settle_budget(txn);
	reload_report_publish(txn);
	engine->status.is_loaded |= request->kind == ENGINE_LOAD && request->result == ENGINE_DONE;
	engine->status.online = engine->runtime.online;
	ksyms_collect(engine->runtime.ksyms);
	if (txn->wants_retry)
		loop_timer_set(engine->retry_timer, RETRY_NS);
	probe_monitor_update(engine);
	if (request->kind != ENGINE_FOLLOW_HOST || !evtimer_pending(engine->cache_timer, NULL))
		probe_monitor_expire_cache(engine);
	if (request->done)
		request->done(request);
	if (engine->hooks.changed &&
	    (request->kind != ENGINE_FOLLOW_HOST || !list_empty(&txn->ops)))
		engine->hooks.changed(engine->hooks.changed_userdata);
	run_on_worker(txn, close_unused, on_closed);
}

/* Puts the new version in the place of the old, in the engine's list and in the registry. */
static void install(struct transaction *txn, struct sub_op *op)
{
	struct engine *engine = txn->engine;
	struct subscription *from = op->from, *to = op->to;
	const struct subscription *either = sub_op_subscription(op);

	if (to == from)
		return;
	if (to)
		list_append(from ? &from->link : &engine->subscriptions, &to->link);
	if (from) {
		list_remove(&from->link);
		list_append(&txn->unused, &from->link);
	}
	if (!either->tracer.serial && to)
		registry_list(&engine->registry, either->channel);
	else if (!either->tracer.serial)
		registry_retire(&engine->registry, either->channel, clock_mono_ns());
	else if (!to)
		list_append(&engine->ended_traces, &either->channel->link);
	else if (!from)
		engine->traces_begun++;
}

/* An old version's last samples may wait for /proc, and so may a new one's start. */
static bool must_wait(const struct transaction *txn)
{
	bool starts = false;

	LIST_EACH(struct sub_op, op, &txn->ops, link) {
		if (op->from && op->from->evlist &&
		    evlist_waiting_ns(op->from->evlist) <= txn->switched_ns)
			return true;
		starts |= op->will_run && !op->was_running;
	}
	return starts && tracker_is_loading(txn->engine->runtime.tracker) &&
	       clock_mono_ns() < txn->switched_ns + LOADING_MAX_NS;
}

static void finish(struct stream_timer *timer)
{
	struct transaction *txn = CONTAINER_OF(timer, struct transaction, timer);
	struct engine *engine = txn->engine;

	if (must_wait(txn)) {
		stream_timer_set(timer, engine->runtime.drain, clock_mono_ns());
		return;
	}
	LIST_EACH(struct sub_op, op, &txn->ops, link) {
		sub_op_finish(op, timer->at_ns);
		install(txn, op);
	}
	triggers_update(engine);
	if (!txn->sideband_failed)
		sideband_set_retire_old(&engine->sideband, &engine->runtime);
	conclude(txn);
	engine_sweep(engine);
}

static void on_switched(struct job *job)
{
	struct transaction *txn = transaction_of(job);
	struct runtime *runtime = &txn->engine->runtime;

	if (!txn->sideband_failed)
		sideband_set_begin_following(&txn->engine->sideband, runtime->tracker);
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		if (op->will_run && op->to->enricher.need.attrs & ATTR(NAMESPACES))
			tracker_preload(runtime->tracker,
					op->to->spec->subject ? 0 : op->to->scope.pid);
	txn->switched_ns = clock_mono_ns() + SETTLE_NS;
	stream_timer_set(&txn->timer, runtime->drain, txn->switched_ns);
}

static void switch_evlists(struct job *job)
{
	struct transaction *txn = transaction_of(job);
	struct dynamic_events *probes = txn->engine->runtime.catalog.dynamic_events;

	sideband_set_enable(&txn->engine->sideband);
	dynamic_events_read_misses(probes);
	LIST_EACH(struct sub_op, op, &txn->ops, link)
		sub_op_switch(op);
	dynamic_events_read_misses(probes);
}

static int attach(struct transaction *txn, struct error *err)
{
	struct engine *engine = txn->engine;
	const struct engine_hooks *hooks = &engine->hooks;
	int r = sideband_set_attach(&engine->sideband, &engine->runtime, err);

	LIST_EACH(struct sub_op, op, &txn->ops, link)
		r = r ?: sub_op_attach(op, &engine->registry, engine->runtime.drain, err);
	if (r == 0 && txn->request.kind == ENGINE_LOAD && hooks->configure)
		r = hooks->configure(hooks->configure_userdata, &txn->settings, err);
	return r;
}

static void commit(struct transaction *txn)
{
	uint64_t now_ns = clock_mono_ns();

	LIST_EACH(struct sub_op, op, &txn->ops, link)
		sub_op_commit(op, now_ns);
	run_on_worker(txn, switch_evlists, on_switched);
}

static void abandon(struct transaction *txn)
{
	LIST_EACH(struct sub_op, op, &txn->ops, link) {
		sub_op_abandon(op);
		if (op->to && op->to != op->from)
			list_append(&txn->unused, &op->to->link);
	}
	sideband_set_abandon(&txn->engine->sideband);
	conclude(txn);
	registry_flush(&txn->engine->registry);
}

/*
 * Queues two transactions next: one closes the breakpoints that are in the way, and one repeats the
 * request. If that fails too, a retry opens the old breakpoints again.
 */
static void start_over(struct transaction *txn)
{
	const struct engine_request quiet = { .kind = ENGINE_FOLLOW_HOST };
	struct engine_request *request = &txn->request;
	struct list *next = txn->link.next;
	struct transaction *release = transaction_new(txn->engine, &quiet, 0);
	struct transaction *again =
		transaction_new(txn->engine,
				&(struct engine_request){ request->kind, .done = request->done,
							  .userdata = request->userdata },
				txn->host_changes);
	struct error err;

	if (!release || !again) {
		free(release);
		free(again);
		plan_fail(txn, error_no_memory(&err), &err);
		return;
	}
	release->wants_retry = release->is_second_try = again->is_second_try = true;
	list_append(next, &release->link);
	list_append(next, &again->link);
	request->kind = quiet.kind;
	request->done = NULL;
}

static void on_planned(struct job *job)
{
	struct transaction *txn = transaction_of(job);
	struct sideband_set *sideband = &txn->engine->sideband;
	const struct engine_request *request = &txn->request;
	struct error err;

	if (txn->sideband_failed)
		sideband_set_abandon(sideband);
	if (txn->needs_slots)
		start_over(txn);

	bool is_idle = request->kind == ENGINE_FOLLOW_HOST && list_empty(&txn->ops) &&
		       list_empty(&sideband->opened);

	if (request->result == ENGINE_DONE && request->kind != ENGINE_CHECK && !is_idle) {
		if (attach(txn, &err) == 0) {
			commit(txn);
			return;
		}
		plan_refuse(txn, ENGINE_FAILED, &err);
	}
	abandon(txn);
}

static void plan(struct job *job)
{
	planner_run(transaction_of(job));
}

static void begin(struct transaction *txn)
{
	if (txn->request.kind == ENGINE_TRACE)
		txn->traces_before = engine_count_traces(txn->engine);
	run_on_worker(txn, plan, on_planned);
}

static int submit(struct engine *engine, const struct engine_request *request,
		  unsigned host_changes)
{
	struct transaction *txn =
		engine->status.is_stopping ? NULL : transaction_new(engine, request, host_changes);

	if (!txn) {
		config_free(request->config);
		return engine->status.is_stopping ? -ESHUTDOWN : -ENOMEM;
	}
	engine->status.is_stopping = request->kind == ENGINE_STOP;
	list_append(&engine->transactions, &txn->link);
	if (engine->transactions.next == &txn->link)
		begin(txn);
	return 0;
}

int engine_submit(struct engine *engine, const struct engine_request *request)
{
	return submit(engine, request, 0);
}

struct engine_request *engine_find_waiting(const struct engine *engine,
					   enum engine_request_kind kind)
{
	if (engine->transactions.prev == engine->transactions.next)
		return NULL;

	struct transaction *last =
		CONTAINER_OF(engine->transactions.prev, struct transaction, link);

	return last->request.kind == kind ? &last->request : NULL;
}

void transaction_follow_host(struct engine *engine, unsigned what)
{
	struct engine_request *waiting = engine_find_waiting(engine, ENGINE_FOLLOW_HOST);

	if (waiting)
		CONTAINER_OF(waiting, struct transaction, request)->host_changes |= what;
	else if (submit(engine, &(struct engine_request){ .kind = ENGINE_FOLLOW_HOST }, what) ==
		 -ENOMEM)
		loop_timer_set(engine->retry_timer, RETRY_NS);
}

void engine_request_put_errors(const struct engine_request *request, struct text *out)
{
	for (size_t i = 0; i < request->errors.count; i++)
		text_printf(out, "%s%s", i ? "\n" : "", request->errors.items[i]);
}

void engine_request_each_subscription(const struct engine_request *request,
				      subscription_visitor *visit, void *userdata)
{
	LIST_EACH(struct sub_op, op, &CONTAINER_OF(request, struct transaction, request)->ops, link)
		engine_visit(sub_op_subscription(op), visit, userdata);
}
