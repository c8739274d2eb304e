/* One connection. Nothing that its peer does, or leaves undone, can block the loop or take memory.
 */
#pragma once

#include <event2/event.h>

#include "engine/engine.h"
#include "server/peer.h"
#include "server/request_budget.h"

struct client;

/* What all connections share. */
struct clients {
	struct engine *engine;
	struct event_base *base;
	struct list all;
	size_t count;
	struct user *users; /* see users.h */
	uint64_t last_serial;
	struct request_budget request_budget;
	struct list lookups; /* `list` and `describe`; the worker has the first */

	/* Takes a request line. If it sets client->waiter, no other follows until that is cleared.
	 */
	void (*on_request)(struct client *client, const char *line, size_t length);
	void (*on_closed)(struct clients *clients);
};

struct client {
	struct list link, deferred_link, user_link;
	struct clients *clients;
	struct user *user;
	uint64_t serial;
	struct peer peer;
	struct reader reader;
	bool has_traced;

	/* Where the request under way points to this client; cleared if the client goes. */
	struct client **waiter;

	int fd;
	bool takes_requests;
	struct event *readable, *writable, *turn, *deadline;
	struct text input;
	size_t input_used;
	bool may_read, input_ended;
	bool peer_closed; /* the peer has gone, though its requests may still wait */
	const char *bye;  /* the reason, once it is being closed */
	uint64_t dismissed_ns;
	bool said_bye;
};

/* Takes fd and peer. The caller queues the first lines in reader.own, and calls client_wake(). */
struct client *client_new(struct clients *clients, int fd, struct peer *peer, bool takes_requests);
void client_free(struct client *client);

/* Takes requests and writes, as far as it can. It may free the client. */
void client_take_turn(struct client *client);

/* There is something to write, or the request under way has ended. It never frees the client. */
void client_wake(struct client *client);

/* Takes no more requests, writes what is owed and `bye`, and closes. It never frees the client. */
void client_dismiss(struct client *client, const char *reason);

/* The same for a limit that was passed, except that its streams end at once. */
void client_expel(struct client *client);

/* Ends its ledgers and says `bye` as far as the socket takes that at once, and frees it. */
void client_evict(struct client *client);

/* Drops all that it is owed, and closes without a word. It never frees the client. */
void client_cut_off(struct client *client);

/* Appends an error record. id is JSON, or NULL. */
void client_put_error(struct text *out, const char *id, const char *error, const char *message);
