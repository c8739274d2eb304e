#include "server/call.h"

#include <stdlib.h>

struct call *call_new(struct client *client, const struct identity *identity)
{
	struct call *call = malloc(sizeof(*call));

	if (call) {
		*call = (struct call){ client, client->clients->engine, .identity = identity };
		client->waiter = &call->client;
	}
	return call;
}

bool call_is_awaited(const struct call *call)
{
	return call->client && !call->client->said_bye && !call->client->peer_closed;
}

static void end(struct call *call)
{
	if (call->client) {
		call->client->waiter = NULL;
		client_wake(call->client);
	}
	request_clear(&call->request);
	text_clear(&call->result);
	free(call);
}

void call_reply(struct call *call)
{
	const char *id = call->request.id.data;

	if (call_is_awaited(call)) {
		struct text *out = &call->client->reader.own;

		request_budget_make_room(call->client, call->result.length);
		text_printf(out, "{\"type\":\"reply\",%s%s%s\"result\":{", id ? "\"id\":" : "",
			    id ?: "", id ? "," : "");
		text_puts(out, call->result.data ?: "");
		text_puts(out, "}}\n");
		out->failed |= call->result.failed;
	}
	end(call);
}

void call_fail(struct call *call, const char *error, const char *message)
{
	if (call_is_awaited(call))
		client_put_error(&call->client->reader.own, call->request.id.data, error, message);
	end(call);
}
