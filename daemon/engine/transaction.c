#include "engine/transaction.h"

#include <malloc.h>

#include "base/loop.h"
#include "engine/planner.h"
#include "engine/reload_report.h"
#include "engine/sub_op.h"

/* A hit that was under way at the switch is stamped a moment later. */
#define SETTLE_NS (200 * NS_PER_US)
#define LOADING_MAX_NS (2 * NS_PER_S)
#define RETRY_NS NS_PER_S

static void begin(struct transaction *transaction);

static struct transaction *transaction_of(struct job *job)
{
	return CONTAINER_OF(job, struct transaction, job);
}

static void run_on_worker(struct transaction *transaction, void (*run)(struct job *job),
			  void (*done)(struct job *job))
{
	transaction->job = (struct job){ .run = run, .done = done };
	worker_submit(transaction->engine->runtime.worker, &transaction->job);
}

static void close_unused(struct job *job)
{
	struct transaction *transaction = transaction_of(job);

	LIST_EACH(struct subscription, sub, &transaction->unused, link)
		evlist_free(TAKE(sub->evlist));
	sideband_set_close_retired(&transaction->engine->sideband);
	config_free(transaction->request.config);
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
	bool has_freed = transaction->request.config || !list_empty(&transaction->unused);

	LIST_EACH(struct subscription, sub, &transaction->unused, link)
		subscription_free(sub);
	if (has_freed && transaction->request.kind != ENGINE_STOP)
		return_memory(engine->runtime.worker);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		free(op);
	strv_clear(&transaction->request.errors);
	list_remove(&transaction->link);
	free(transaction);
	if (!list_empty(&engine->transactions))
		begin(CONTAINER_OF(engine->transactions.next, struct transaction, link));
}

static void conclude(struct transaction *transaction)
{
	const struct engine_request *request = &transaction->request;
	struct engine *engine = transaction->engine;

	reload_report_publish(transaction);
	engine->status.is_loaded |= request->kind == ENGINE_LOAD && request->result == ENGINE_DONE;
	engine->status.online = engine->runtime.online;
	ksyms_collect(engine->runtime.ksyms);
	if (transaction->wants_retry)
		loop_timer_set(engine->retry_timer, RETRY_NS);
	if (request->done)
		request->done(request);
	if (engine->hooks.changed)
		engine->hooks.changed(engine->hooks.changed_userdata);
	run_on_worker(transaction, close_unused, on_closed);
}

/* Puts the new version in the place of the old, in the engine's list and in the registry. */
static void install(struct transaction *transaction, struct sub_op *op)
{
	struct engine *engine = transaction->engine;
	struct subscription *from = op->from, *to = op->to;
	const struct subscription *either = sub_op_subject(op);

	if (to == from)
		return;
	if (to)
		list_append(from ? &from->link : &engine->subscriptions, &to->link);
	if (from) {
		list_remove(&from->link);
		list_append(&transaction->unused, &from->link);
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
static bool must_wait(const struct transaction *transaction)
{
	bool starts = false;

	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		if (op->from && op->from->evlist &&
		    evlist_waiting_ns(op->from->evlist) <= transaction->switched_ns)
			return true;
		starts |= op->will_run && !op->was_running;
	}
	return starts && tracker_is_loading(transaction->engine->runtime.tracker) &&
	       clock_mono_ns() < transaction->switched_ns + LOADING_MAX_NS;
}

static void finish(struct stream_timer *timer)
{
	struct transaction *transaction = CONTAINER_OF(timer, struct transaction, timer);
	struct engine *engine = transaction->engine;

	if (must_wait(transaction)) {
		stream_timer_set(timer, engine->runtime.drain, clock_mono_ns());
		return;
	}
	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		sub_op_finish(op, timer->at_ns);
		install(transaction, op);
	}
	if (!transaction->keeps_sideband)
		sideband_set_finish(&engine->sideband, &engine->runtime);
	conclude(transaction);
	engine_sweep(engine);
}

static void on_switched(struct job *job)
{
	struct transaction *transaction = transaction_of(job);
	struct runtime *runtime = &transaction->engine->runtime;

	if (!transaction->keeps_sideband)
		sideband_set_started(&transaction->engine->sideband, runtime->tracker);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		if (op->will_run && op->to->enricher.need.attrs & ATTR(NAMESPACES))
			tracker_preload(runtime->tracker,
					op->to->spec->subject ? 0 : op->to->scope.pid);
	transaction->switched_ns = clock_mono_ns() + SETTLE_NS;
	stream_timer_set(&transaction->timer, runtime->drain, transaction->switched_ns);
}

static void switch_evlists(struct job *job)
{
	struct transaction *transaction = transaction_of(job);

	sideband_set_start(&transaction->engine->sideband);
	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		sub_op_switch(op);
}

static int attach(struct transaction *transaction, struct error *err)
{
	struct engine *engine = transaction->engine;
	const struct engine_hooks *hooks = &engine->hooks;
	int r = sideband_set_attach(&engine->sideband, &engine->runtime, err);

	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		r = r ?: sub_op_attach(op, &engine->registry, engine->runtime.drain, err);
	if (r == 0 && transaction->request.kind == ENGINE_LOAD && hooks->configure)
		r = hooks->configure(hooks->configure_userdata, &transaction->settings, err);
	return r;
}

static void commit(struct transaction *transaction)
{
	uint64_t now_ns = clock_mono_ns();

	LIST_EACH(struct sub_op, op, &transaction->ops, link)
		sub_op_commit(op, now_ns);
	run_on_worker(transaction, switch_evlists, on_switched);
}

static void abandon(struct transaction *transaction)
{
	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		sub_op_abandon(op);
		if (op->to && op->to != op->from)
			list_append(&transaction->unused, &op->to->link);
	}
	sideband_set_abandon(&transaction->engine->sideband);
	conclude(transaction);
	registry_flush(&transaction->engine->registry);
}

static void on_planned(struct job *job)
{
	struct transaction *transaction = transaction_of(job);
	struct sideband_set *sideband = &transaction->engine->sideband;
	const struct engine_request *request = &transaction->request;
	struct error err;

	if (transaction->keeps_sideband)
		sideband_set_abandon(sideband);

	bool is_idle = request->kind == ENGINE_FOLLOW_HOST && list_empty(&transaction->ops) &&
		       list_empty(&sideband->opened);

	if (request->result == ENGINE_DONE && request->kind != ENGINE_CHECK && !is_idle) {
		if (attach(transaction, &err) == 0) {
			commit(transaction);
			return;
		}
		planner_refuse(transaction, ENGINE_FAILED, &err);
	}
	abandon(transaction);
}

static void plan(struct job *job)
{
	planner_run(transaction_of(job));
}

static void begin(struct transaction *transaction)
{
	if (transaction->request.kind == ENGINE_TRACE)
		transaction->traces_before = engine_count_traces(transaction->engine);
	run_on_worker(transaction, plan, on_planned);
}

static int submit(struct engine *engine, const struct engine_request *request,
		  unsigned host_changes)
{
	struct transaction *transaction =
		engine->status.is_stopping ? NULL : malloc(sizeof(*transaction));

	if (!transaction) {
		config_free(request->config);
		return engine->status.is_stopping ? -ESHUTDOWN : -ENOMEM;
	}
	*transaction = (struct transaction){ *request, host_changes, .engine = engine };
	list_init(&transaction->ops);
	list_init(&transaction->unused);
	stream_timer_init(&transaction->timer, finish);
	engine->status.is_stopping = request->kind == ENGINE_STOP;
	list_append(&engine->transactions, &transaction->link);
	if (engine->transactions.next == &transaction->link)
		begin(transaction);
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
		engine_visit(sub_op_subject(op), visit, userdata);
}
