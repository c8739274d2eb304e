/* The privileged methods. All but `mark` and `trigger` are changes to the engine, and are answered
 * when done. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "engine/engine.h"
#include "server/methods.h"
#include "server/trace_params.h"
#include "server/visible_subs.h"

#define MARK_MAX_BYTES (4 * KIB)

static void submit(struct call *call, struct engine_request *request)
{
	request->userdata = call;
	if (engine_submit(call->engine, request) < 0)
		call_fail(call, "limit_exceeded", "out of memory");
}

static void fail(const struct engine_request *request, const char *error)
{
	CLEANUP(text_clear) struct text message = { 0 };

	engine_request_put_errors(request, &message);
	call_fail(request->userdata, error, message.data ?: "out of memory");
}

static bool seq_of(void *userdata, const char *name, uint64_t *ret)
{
	const struct call *call = userdata;
	const struct channel *channel =
		registry_find(engine_registry(call->engine), name, &call->client->peer.creds);

	if (channel)
		*ret = channel_next_seq(channel);
	return channel;
}

static void on_reloaded(const struct engine_request *request)
{
	struct call *call = request->userdata;

	if (request->result != ENGINE_DONE) {
		fail(request, "reload_failed");
		return;
	}
	if (call->client && request->notice)
		notice_put_members(request->notice, &call->client->peer.creds,
				   &engine_registry(call->engine)->timeline.clock, seq_of, call,
				   &call->result);
	call_reply(call);
}

void method_reload(struct call *call)
{
	submit(call, &(struct engine_request){ ENGINE_LOAD, .done = on_reloaded });
}

static void on_paused(const struct engine_request *request)
{
	if (request->result == ENGINE_NO_SUCH_NAME)
		visible_subs_refuse_name(request->userdata, request->name);
	else if (request->result != ENGINE_DONE)
		fail(request, "limit_exceeded");
	else
		call_reply(request->userdata);
}

static void set_paused(struct call *call, enum engine_request_kind kind)
{
	struct engine_request request = { kind, .done = on_paused };
	const char *name;
	struct error err;

	if (request_get_string(&call->request, "sub", true, &name, &err) < 0) {
		call_fail(call, "invalid_params", err.message);
	} else if (strlen(name) > SPEC_NAME_MAX || !engine_has_subscription(call->engine, name)) {
		visible_subs_refuse_name(call, name);
	} else {
		log_about(LOG_INFO, name, "%s: %s by uid %u", name,
			  kind == ENGINE_PAUSE ? "paused" : "resumed", call->client->peer.uid);
		snprintf(request.name, sizeof(request.name), "%s", name);
		submit(call, &request);
	}
}

void method_pause(struct call *call)
{
	set_paused(call, ENGINE_PAUSE);
}

void method_resume(struct call *call)
{
	set_paused(call, ENGINE_RESUME);
}

static void on_marked(void *userdata, uint64_t time_ns)
{
	call_reply(userdata);
}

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

	struct notice *mark = notice_new(NOTICE_MARK, text, 0);

	if (mark)
		mark->uid = call->client->peer.uid;
	if (!mark || engine_add_mark(call->engine, mark, on_marked, call) < 0)
		call_fail(call, "limit_exceeded", "out of memory");
}

static void on_trigger_due(void *userdata, uint64_t time_ns)
{
	struct call *call = userdata;
	struct capture capture = { 0 };
	const char *name;
	struct error err;

	int r = request_get_string(&call->request, "sub", true, &name, &err);
	if (r == 0 && (r = engine_trigger(call->engine, name, time_ns, &capture)) == -EINVAL)
		error_set(&err, r,
			  "%s is no flight recorder, and publishes its records as they come; the "
			  "key trigger makes it one",
			  name);
	if (r == -ENOENT && call->client) {
		visible_subs_refuse_name(call, name);
	} else if (r < 0) {
		call_fail(call, "invalid_params", r == -ENOENT ? "" : err.message);
	} else {
		if (call->client)
			log_about(LOG_INFO, name, "%s: triggered by uid %u", name,
				  call->client->peer.uid);
		text_printf(&call->result, "\"events\":%" PRIu64 ",\"complete\":%s", capture.events,
			    capture.is_complete ? "true" : "false");
		call_reply(call);
	}
}

void method_trigger(struct call *call)
{
	if (engine_await_events(call->engine, on_trigger_due, call) < 0)
		call_fail(call, "limit_exceeded", "out of memory");
}

static void follow_trace(void *userdata, const struct subscription_info *trace)
{
	struct call *call = userdata;
	const struct source_list *sources = trace->sources;
	const char *name = trace->spec->name;

	log_about(LOG_INFO, name, "%s: uid %u, pid %d traces %s%s", name, call->client->peer.uid,
		  call->client->peer.pid, sources->count ? source_list_name(sources, 0) : "nothing",
		  sources->count > 1 ? " and more" : "");
	if (!reader_follow(&call->client->reader, trace->channel))
		call->result.failed = true;
}

/* Older kernels give a system call's path only as the pointer that the caller passed. */
static const struct field *find_bare_path(const struct subscription_info *trace)
{
	const struct spec *spec = trace->spec;

	for (size_t i = 0; i < trace->sources->start_count && !spec->fetch.count; i++) {
		const struct event_format *format = source_list_format(trace->sources, i);

		for (size_t k = 0; k < format->field_count; k++) {
			const struct field *field = &format->fields[k];
			const struct strv *shown = spec->interval_ns ? &spec->by : &spec->fields;

			if (field->is_argument && !field->copy && field_points_to_string(field) &&
			    fnmatch("@(filename|path?(name)|oldname|newname|dir_name)", field->name,
				    FNM_EXTMATCH) == 0 &&
			    (strv_contains(shown, field->name) ||
			     (!shown->count && !spec->interval_ns)))
				return field;
		}
	}
	return NULL;
}

static void put_trace(void *userdata, const struct subscription_info *trace)
{
	const struct engine_request *request = userdata;
	struct text *out = &((struct call *)request->userdata)->result;
	const struct field *path = request->kind == ENGINE_TRACE ? find_bare_path(trace) : NULL;

	text_separate(out);
	text_printf(out, "\"%s\":{\"next_seq\":%" PRIu64, trace->spec->name,
		    channel_next_seq(trace->channel));
	if (trace->spec->title[0])
		text_printf(out, ",\"name\":\"%s\"", trace->spec->title);
	if (path)
		text_printf(out, ",\"path_pointer\":\"%s\"", path->name);
	if (trace->pairs && request->kind == ENGINE_UNTRACE)
		text_printf(out, ",\"unended\":%" PRIu64,
			    trace->pairs->open + trace->pairs->unmatched + trace->pairs->expired +
				    trace->pairs->dropped);
	text_puts(out, "}");
}

static void on_traces_changed(const struct engine_request *request)
{
	struct call *call = request->userdata;
	struct text *out = &call->result;

	if (request->result != ENGINE_DONE) {
		const char *error =
			request->result == ENGINE_REFUSED ? "invalid_params" : "trace_failed";

		fail(request, request->result == ENGINE_PAST_LIMIT ? "limit_exceeded" : error);
		return;
	}
	if (request->kind == ENGINE_TRACE && call->client)
		engine_request_each_subscription(request, follow_trace, call);
	text_puts(out, "\"subscriptions\":{");
	engine_request_each_subscription(request, put_trace, (void *)request);
	text_puts(out, "}");
	call_reply(call);
}

static void change_traces(struct call *call, enum engine_request_kind kind, struct config *config)
{
	struct tracer tracer = { call->client->serial, call->client->peer.pid };

	call->client->has_traced = kind == ENGINE_TRACE;
	submit(call, &(struct engine_request){ kind, config, tracer, .done = on_traces_changed });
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
	change_traces(call, ENGINE_TRACE, config);
}

void method_untrace(struct call *call)
{
	change_traces(call, ENGINE_UNTRACE, NULL);
}
