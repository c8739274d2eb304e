#include "server/request_budget.h"

#include "base/log.h"
#include "base/loop.h"
#include "server/client.h"

/* Then the rings have their turn. */
#define REQUESTS_PER_TURN_NS NS_PER_MS
#define LONG_ANSWER_BYTES (16 * KIB)
#define LONG_ANSWERS_MAX_MIB 32

static void on_renewal(int fd, short what, void *userdata)
{
	struct request_budget *request_budget = userdata;

	request_budget->spent_ns = 0;
	while (request_budget->spent_ns < REQUESTS_PER_TURN_NS &&
	       !list_empty(&request_budget->deferred)) {
		struct client *client =
			CONTAINER_OF(request_budget->deferred.next, struct client, deferred_link);

		list_remove(&client->deferred_link);
		client_take_turn(client);
	}
}

int request_budget_init(struct request_budget *request_budget, struct event_base *base)
{
	*request_budget =
		(struct request_budget){ .renewal = evtimer_new(base, on_renewal, request_budget) };
	list_init(&request_budget->deferred);
	return request_budget->renewal ? 0 : -ENOMEM;
}

void request_budget_clear(struct request_budget *request_budget)
{
	loop_event_free(request_budget->renewal);
}

bool request_budget_admits(struct client *client)
{
	struct request_budget *request_budget = &client->clients->request_budget;

	if (request_budget->spent_ns < REQUESTS_PER_TURN_NS)
		return true;
	if (list_empty(&client->deferred_link))
		list_append(&request_budget->deferred, &client->deferred_link);
	return false;
}

void request_budget_spend(struct request_budget *request_budget, uint64_t duration_ns)
{
	request_budget->spent_ns += duration_ns;
	loop_timer_soon(request_budget->renewal);
}

/* The one that has read nothing for longest, if this answer and those that wait are too much. */
static struct client *find_slowest(const struct client *asker, size_t bytes)
{
	struct client *slowest = NULL;

	LIST_EACH(struct client, client, &asker->clients->all, link) {
		if (client == asker || client->reader.own.length < LONG_ANSWER_BYTES)
			continue;
		bytes += client->reader.own.length;
		if (!slowest || client->reader.progress_ns < slowest->reader.progress_ns)
			slowest = client;
	}
	return bytes > LONG_ANSWERS_MAX_MIB * MIB ? slowest : NULL;
}

void request_budget_make_room(struct client *asker, size_t bytes)
{
	struct client *slowest;

	while (bytes >= LONG_ANSWER_BYTES && (slowest = find_slowest(asker, bytes))) {
		if (log_is_due(&asker->clients->request_budget.warned_ns))
			log_warning(
				"closing a connection of uid %u, pid %d: unread answers have "
				"reached the limit of %d MiB; a client must read what it asks for",
				slowest->peer.uid, slowest->peer.pid, LONG_ANSWERS_MAX_MIB);
		client_cut_off(slowest);
	}
}
