/* The privileged methods. All but `mark` are changes to the engine, and are answered when done. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "engine/sub_op.h"
#include "engine/transaction.h"
#include "server/methods.h"
#include "server/trace_params.h"
#include "server/visible_subs.h"

#define MARK_MAX_BYTES (4 * KIB)

struct mark {
	struct stream_timer timer;
	struct call *call;
	struct notice *notice;
};

static void submit(struct call *call, struct transaction *transaction)
{
	transaction->userdata = call;
	if (transaction_submit(call->engine, transaction) < 0)
		call_fail(call, "limit_exceeded", "out of memory");
}

static void fail(const struct transaction *transaction, const char *error)
{
	CLEANUP(text_clear) struct text message = { 0 };

	transaction_put_errors(transaction, &message);
	call_fail(transaction->userdata, error, message.data ?: "out of memory");
}

static bool seq_of(void *userdata, const char *name, uint64_t *ret)
{
	const struct call *call = userdata;
	const struct channel *channel =
		registry_find(&call->engine->registry, name, &call->client->peer.creds);

	if (channel)
		*ret = channel_next_seq(channel);
	return channel;
}

static void on_reloaded(const struct transaction *transaction)
{
	struct call *call = transaction->userdata;

	if (transaction->result != TRANSACTION_DONE) {
		fail(transaction, "reload_failed");
		return;
	}
	if (call->client && transaction->notice)
		notice_put_members(transaction->notice, &call->client->peer.creds,
				   &call->engine->registry.timeline.clock, seq_of, call,
				   &call->result);
	call_reply(call);
}

void method_reload(struct call *call)
{
	submit(call, &(struct transaction){ TRANSACTION_LOAD, .done = on_reloaded });
}

static void on_paused(const struct transaction *transaction)
{
	if (transaction->result == TRANSACTION_NO_SUCH_NAME)
		visible_subs_refuse_name(transaction->userdata, transaction->name);
	else if (transaction->result != TRANSACTION_DONE)
		fail(transaction, "limit_exceeded");
	else
		call_reply(transaction->userdata);
}

static void set_paused(struct call *call, enum transaction_kind kind)
{
	struct transaction transaction = { kind, .done = on_paused };
	const char *name;
	struct error err;

	if (request_get_string(&call->request, "sub", true, &name, &err) < 0) {
		call_fail(call, "invalid_params", err.message);
	} else if (strlen(name) > SPEC_NAME_MAX || !engine_find(call->engine, name)) {
		visible_subs_refuse_name(call, name);
	} else {
		log_about(LOG_INFO, name, "%s: %s by uid %u", name,
			  kind == TRANSACTION_PAUSE ? "paused" : "resumed", call->client->peer.uid);
		snprintf(transaction.name, sizeof(transaction.name), "%s", name);
		submit(call, &transaction);
	}
}

void method_pause(struct call *call)
{
	set_paused(call, TRANSACTION_PAUSE);
}

void method_resume(struct call *call)
{
	set_paused(call, TRANSACTION_RESUME);
}

static void on_mark_due(struct stream_timer *timer)
{
	struct mark *mark = CONTAINER_OF(timer, struct mark, timer);

	registry_announce(&mark->call->engine->registry, mark->notice);
	call_reply(mark->call);
	free(mark);
}

/* A mark takes its place among the events by its time, so it waits for the stream to get there. */
void method_mark(struct call *call)
{
	const char *text;
	struct error err;

	int r = request_get_string(&call->request, "text", true, &text, &err);
	if (r == 0 && strlen(text) > MARK_MAX_BYTES)
		r = error_set(&err, E2BIG, "text is longer than the limit of 4 KiB");
	if (r < 0) {
		call_fail(call, "invalid_params", err.message);
		return;
	}

	struct mark *mark = malloc(sizeof(*mark));

	if (!mark || !(mark->notice = notice_new(NOTICE_MARK, text, 0))) {
		free(mark);
		call_fail(call, "limit_exceeded", "out of memory");
		return;
	}
	mark->call = call;
	mark->notice->uid = call->client->peer.uid;
	stream_timer_init(&mark->timer, on_mark_due);
	stream_timer_set(&mark->timer, call->engine->runtime.surroundings.drain,
			 mark->notice->time_ns);
}

static void follow_trace(struct call *call, const struct instance *trace)
{
	const struct source_list *sources = &trace->subscription->sources;
	const char *name = instance_spec(trace)->name;

	log_about(LOG_INFO, name, "%s: uid %u, pid %d traces %s%s", name, call->client->peer.uid,
		  call->client->peer.pid, sources->count ? source_list_name(sources, 0) : "nothing",
		  sources->count > 1 ? " and more" : "");
	if (!reader_follow(&call->client->reader, trace->subscription->channel))
		call->result.failed = true;
}

static void on_traces_changed(const struct transaction *transaction)
{
	struct call *call = transaction->userdata;
	struct text *out = &call->result;

	if (transaction->result != TRANSACTION_DONE) {
		const char *error = transaction->result == TRANSACTION_REFUSED ? "invalid_params"
									       : "trace_failed";

		fail(transaction,
		     transaction->result == TRANSACTION_PAST_LIMIT ? "limit_exceeded" : error);
		return;
	}
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct sub_op, op, &transaction->ops, link) {
		const struct instance *trace = sub_op_subject(op);
		const struct spec *spec = instance_spec(trace);

		if (op->to && call->client)
			follow_trace(call, trace);
		text_separate(out);
		text_printf(out, "\"%s\":{\"next_seq\":%" PRIu64, spec->name,
			    channel_next_seq(trace->subscription->channel));
		if (spec->title[0])
			text_printf(out, ",\"name\":\"%s\"", spec->title);
		text_puts(out, "}");
	}
	text_puts(out, "}");
	call_reply(call);
}

static void transaction_traces(struct call *call, enum transaction_kind kind, struct config *config)
{
	struct tracer tracer = { call->client->serial, call->client->peer.pid };

	call->client->has_traced = kind == TRANSACTION_TRACE;
	submit(call, &(struct transaction){ kind, config, tracer, .done = on_traces_changed });
}

void method_trace(struct call *call)
{
	struct config *config = config_new();
	struct error err;

	int r = config ? trace_params_read(call->request.params, config, &err)
		       : error_no_memory(&err);
	if (r < 0) {
		config_free(config);
		call_fail(call, "invalid_params", err.message);
		return;
	}
	transaction_traces(call, TRANSACTION_TRACE, config);
}

void method_untrace(struct call *call)
{
	transaction_traces(call, TRANSACTION_UNTRACE, NULL);
}
