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
	struct ration *ration = userdata;

	ration->spent_ns = 0;
	while (ration->spent_ns < REQUESTS_PER_TURN_NS && !list_empty(&ration->deferred)) {
		struct client *client =
			CONTAINER_OF(ration->deferred.next, struct client, deferred_link);

		list_remove(&client->deferred_link);
		client_take_turn(client);
	}
}

int ration_init(struct ration *ration, struct event_base *base)
{
	*ration = (struct ration){ .renewal = evtimer_new(base, on_renewal, ration) };
	list_init(&ration->deferred);
	return ration->renewal ? 0 : -ENOMEM;
}

void ration_clear(struct ration *ration)
{
	loop_event_free(ration->renewal);
}

bool ration_admits(struct client *client)
{
	struct ration *ration = &client->clients->ration;

	if (ration->spent_ns < REQUESTS_PER_TURN_NS)
		return true;
	if (list_empty(&client->deferred_link))
		list_append(&ration->deferred, &client->deferred_link);
	return false;
}

void ration_spend(struct ration *ration, uint64_t duration_ns)
{
	ration->spent_ns += duration_ns;
	loop_timer_soon(ration->renewal);
}

/* The one that has read nothing for longest, if this answer and those that wait are too much. */
static struct client *find_hoarder(const struct client *asker, size_t bytes)
{
	struct client *hoarder = NULL;

	LIST_EACH(struct client, client, &asker->clients->all, link) {
		if (client == asker || client->reader.own.length < LONG_ANSWER_BYTES)
			continue;
		bytes += client->reader.own.length;
		if (!hoarder || client->reader.progress_ns < hoarder->reader.progress_ns)
			hoarder = client;
	}
	return bytes > LONG_ANSWERS_MAX_MIB * MIB ? hoarder : NULL;
}

void ration_make_room(struct client *asker, size_t bytes)
{
	struct client *hoarder;

	while (bytes >= LONG_ANSWER_BYTES && (hoarder = find_hoarder(asker, bytes))) {
		if (log_is_due(&asker->clients->ration.warned_ns))
			log_warning(
				"closing a connection of uid %u, pid %d: unread answers have "
				"reached the limit of %d MiB; a client must read what it asks for",
				hoarder->peer.uid, hoarder->peer.pid, LONG_ANSWERS_MAX_MIB);
		client_cut_off(hoarder);
	}
}
