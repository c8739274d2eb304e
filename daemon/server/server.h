/* Accepts connections on both sockets, and closes them in good order at the end. */
#pragma once

#include "engine/engine.h"

struct server;

/*
 * Claims runtime_dir. It borrows that and host_name, which is NULL for the host's own. The sockets
 * are made when the engine first loads a config.
 */
int server_new(struct event_base *base, struct engine *engine, const char *runtime_dir,
	       const char *host_name, struct server **ret, struct error *err);
void server_free(struct server *server);

/* Call it once the subscriptions are live. */
int server_start(struct server *server, struct error *err);

/* Call it once they have stopped. It calls `stopped` when the last connection has closed. */
void server_stop(struct server *server, void (*stopped)(void *userdata), void *userdata);
