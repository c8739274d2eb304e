/* The privileged methods. All but `mark` are changes to the engine, and are answered when done. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "engine/transaction.h"
#include "engine/sub_op.h"
#include "server/methods.h"
#include "server/visible_subs.h"
#include "server/trace_params.h"

#define MARK_MAX_BYTES (4 * KIB)

struct mark {
	struct alarm alarm;
	struct call *call;
	struct notice *notice;
};

static void submit(struct call *call, struct change *change)
{
	change->userdata = call;
	if (change_submit(call->engine, change) < 0)
		call_fail(call, "limit_exceeded", "out of memory");
}

static void fail(const struct change *change, const char *error)
{
	CLEANUP(text_clear) struct text message = { 0 };

	change_put_errors(change, &message);
	call_fail(change->userdata, error, message.data ?: "out of memory");
}

static bool seq_of(void *userdata, const char *name, uint64_t *ret)
{
	const struct call *call = userdata;
	const struct channel *channel =
		hub_find(&call->engine->hub, name, &call->client->peer.viewer);

	if (channel)
		*ret = channel_next_seq(channel);
	return channel;
}

static void on_reloaded(const struct change *change)
{
	struct call *call = change->userdata;

	if (change->result != CHANGE_DONE) {
		fail(change, "reload_failed");
		return;
	}
	if (call->client && change->notice)
		notice_put_members(change->notice, &call->client->peer.viewer,
				   &call->engine->hub.timeline.clock, seq_of, call, &call->result);
	call_reply(call);
}

void method_reload(struct call *call)
{
	submit(call, &(struct change){ CHANGE_LOAD, .done = on_reloaded });
}

static void on_paused(const struct change *change)
{
	if (change->result == CHANGE_NO_SUCH_NAME)
		roster_refuse_name(change->userdata, change->name);
	else if (change->result != CHANGE_DONE)
		fail(change, "limit_exceeded");
	else
		call_reply(change->userdata);
}

static void set_paused(struct call *call, enum change_kind kind)
{
	struct change change = { kind, .done = on_paused };
	const char *name;
	struct error err;

	if (request_get_string(&call->request, "sub", true, &name, &err) < 0) {
		call_fail(call, "invalid_params", err.message);
	} else if (strlen(name) > SPEC_NAME_MAX || !engine_find(call->engine, name)) {
		roster_refuse_name(call, name);
	} else {
		log_about(LOG_INFO, name, "%s: %s by uid %u", name,
			  kind == CHANGE_PAUSE ? "paused" : "resumed", call->client->peer.uid);
		snprintf(change.name, sizeof(change.name), "%s", name);
		submit(call, &change);
	}
}

void method_pause(struct call *call)
{
	set_paused(call, CHANGE_PAUSE);
}

void method_resume(struct call *call)
{
	set_paused(call, CHANGE_RESUME);
}

static void on_mark_due(struct alarm *alarm)
{
	struct mark *mark = CONTAINER_OF(alarm, struct mark, alarm);

	hub_announce(&mark->call->engine->hub, mark->notice);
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
	alarm_init(&mark->alarm, on_mark_due);
	alarm_set(&mark->alarm, call->engine->site.surroundings.pump, mark->notice->time_ns);
}

static void follow_trace(struct call *call, const struct instance *trace)
{
	const struct selection *selection = &trace->subscription->selection;
	const char *name = instance_spec(trace)->name;

	log_about(LOG_INFO, name, "%s: uid %u, pid %d traces %s%s", name, call->client->peer.uid,
		  call->client->peer.pid,
		  selection->count ? selection_name(selection, 0) : "nothing",
		  selection->count > 1 ? " and more" : "");
	if (!reader_follow(&call->client->reader, trace->subscription->channel))
		call->result.failed = true;
}

static void on_traces_changed(const struct change *change)
{
	struct call *call = change->userdata;
	struct text *out = &call->result;

	if (change->result != CHANGE_DONE) {
		const char *error =
			change->result == CHANGE_REFUSED ? "invalid_params" : "trace_failed";

		fail(change, change->result == CHANGE_PAST_LIMIT ? "limit_exceeded" : error);
		return;
	}
	text_puts(out, "\"subscriptions\":{");
	LIST_EACH(struct step, step, &change->steps, link) {
		const struct instance *trace = step_subject(step);
		const struct spec *spec = instance_spec(trace);

		if (step->to && call->client)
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

static void change_traces(struct call *call, enum change_kind kind, struct config *config)
{
	struct tracer tracer = { call->client->serial, call->client->peer.pid };

	call->client->has_traced = kind == CHANGE_TRACE;
	submit(call, &(struct change){ kind, config, tracer, .done = on_traces_changed });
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
	change_traces(call, CHANGE_TRACE, config);
}

void method_untrace(struct call *call)
{
	change_traces(call, CHANGE_UNTRACE, NULL);
}
