/* What all clients together may take of the loop's time and of memory, however many they are. */
#pragma once

#include <event2/event.h>

#include "base/list.h"

struct client;

struct request_budget {
	struct event *renewal;
	uint64_t spent_ns;    /* on requests, in this turn of the loop */
	struct list deferred; /* clients whose request waits for a later turn */
	uint64_t warned_ns;
};

int request_budget_init(struct request_budget *request_budget, struct event_base *base);
void request_budget_clear(struct request_budget *request_budget);

/* Whether the client may make a request now. If not, it gets client_take_turn() when it may. */
bool request_budget_admits(struct client *client);
void request_budget_spend(struct request_budget *request_budget, uint64_t duration_ns);

/* Before an answer of this size is queued: cuts off those who leave long answers unread. */
void request_budget_make_room(struct client *asker, size_t bytes);
