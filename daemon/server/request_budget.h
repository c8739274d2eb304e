/* What all clients together may take of the loop's time and of memory, however many they are. */
#pragma once

#include <event2/event.h>

#include "base/list.h"

struct client;

struct ration {
	struct event *renewal;
	uint64_t spent_ns;    /* on requests, in this turn of the loop */
	struct list deferred; /* clients whose request waits for a later turn */
	uint64_t warned_ns;
};

int ration_init(struct ration *ration, struct event_base *base);
void ration_clear(struct ration *ration);

/* Whether the client may make a request now. If not, it gets client_take_turn() when it may. */
bool ration_admits(struct client *client);
void ration_spend(struct ration *ration, uint64_t duration_ns);

/* Before an answer of this size is queued: cuts off those who leave long answers unread. */
void ration_make_room(struct client *asker, size_t bytes);
