/* A request that is being answered. Each ends in exactly one reply or error, which frees it. */
#pragma once

#include "server/client.h"
#include "server/identity.h"
#include "server/request.h"

struct call {
	struct client *client; /* NULL once the connection has closed */
	struct engine *engine;
	const struct identity *identity;
	struct request request;
	struct text result; /* the members of the reply's result */
};

/* The client takes no other request until the call ends. Returns NULL without memory. */
struct call *call_new(struct client *client, const struct identity *identity);

/* Whether anyone will read its answer. */
bool call_is_awaited(const struct call *call);

void call_reply(struct call *call);
void call_fail(struct call *call, const char *error, const char *message);
