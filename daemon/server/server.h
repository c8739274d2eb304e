/* Accepts connections on both sockets, and closes them in good order at the end. */
#pragma once

#include "engine/engine.h"

struct server;

/* Claims runtime_dir, which it borrows. The sockets are made when the engine first loads a config.
 */
int server_new(struct event_base *base, struct engine *engine, const char *runtime_dir,
	       struct server **ret, struct error *err);
void server_free(struct server *server);

/* Call it once the subscriptions are live. */
int server_start(struct server *server, struct error *err);

/* Call it once they have stopped. It calls `stopped` when the last connection has closed. */
void server_stop(struct server *server, void (*stopped)(void *userdata), void *userdata);
