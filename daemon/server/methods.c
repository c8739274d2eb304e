#include "server/methods.h"

#include <string.h>

#include "base/suggest.h"

struct method {
	const char *name;
	void (*run)(struct call *call);
	const char *params[4];
	bool is_privileged;
	bool checks_own_params;
};

static const struct method methods[] = {
	{ "subscribe", method_subscribe, .params = { "subs", "from", "damping" } },
	{ "status", .run = method_status },
	{ "totals", method_totals, .params = { "subs" } },
	{ "list", method_list, .params = { "pattern" } },
	{ "describe", method_describe, .params = { "event", "filter", "fetch" } },
	{ "trace", method_trace, .is_privileged = true, .checks_own_params = true },
	{ "untrace", method_untrace, .is_privileged = true },
	{ "reload", method_reload, .is_privileged = true },
	{ "pause", method_pause, { "sub" }, .is_privileged = true },
	{ "resume", method_resume, { "sub" }, .is_privileged = true },
	{ "trigger", method_trigger, { "sub" }, .is_privileged = true },
	{ "mark", method_mark, { "text" }, .is_privileged = true },
};

static const struct method *find_method(const char *name, struct error *err)
{
	struct suggestion near = { .wanted = name };

	for (const struct method *method = methods; method < methods + ARRAY_SIZE(methods);
	     method++) {
		if (strcmp(method->name, name) == 0)
			return method;
		suggest_offer(&near, method->name);
	}
	error_set(err, EINVAL, "unknown method '%.60s'%s", name, suggest_hint(&near));
	return NULL;
}

void methods_dispatch(struct call *call, const char *line, size_t length)
{
	struct client *client = call->client;
	struct error err;

	int r = request_parse(&call->request, line, length, &err);
	if (r < 0) {
		call_fail(call, r == -E2BIG ? "limit_exceeded" : "invalid_request", err.message);
		if (r == -E2BIG)
			client_expel(client);
		return;
	}

	const struct method *method = find_method(call->request.method, &err);

	if (!method) {
		call_fail(call, "unknown_method", err.message);
	} else if (method->is_privileged && !client->peer.creds.is_admin) {
		error_set(&err, EPERM,
			  "%s is for root, the daemon's user and members of admin_group; use sudo, "
			  "or join that group",
			  method->name);
		call_fail(call, "permission_denied", err.message);
	} else if (!method->checks_own_params &&
		   request_check_names(call->request.params, method->params, "parameter", &err) <
			   0) {
		call_fail(call, "invalid_params", err.message);
	} else {
		method->run(call);
	}
}
