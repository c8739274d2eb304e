#include "server/users.h"

#include "base/cleanup.h"

static struct user *find(const struct clients *clients, uid_t uid)
{
	struct user *user;

	HASH_FIND(hh, clients->users, &uid, sizeof(uid), user);
	return user;
}

int users_add(struct client *client)
{
	struct user *user = find(client->clients, client->peer.uid);

	if (!user) {
		if (!(user = calloc(1, sizeof(*user))))
			return -ENOMEM;
		user->uid = client->peer.uid;
		list_init(&user->clients);
		HASH_ADD(hh, client->clients->users, uid, sizeof(user->uid), user);
		if (!user->hh.tbl) {
			free(user);
			return -ENOMEM;
		}
	}
	user->count++;
	list_append(&user->clients, &client->user_link);
	client->user = user;
	return 0;
}

void users_remove(struct client *client)
{
	struct user *user = TAKE(client->user);

	if (!user)
		return;
	list_remove(&client->user_link);
	if (--user->count)
		return;
	HASH_DEL(client->clients->users, user);
	free(user);
}

size_t users_count_connections(const struct clients *clients, uid_t uid)
{
	const struct user *user = find(clients, uid);

	return user ? user->count : 0;
}

struct client *users_find_excess(const struct clients *clients, size_t than)
{
	struct client *found = NULL;

	for (const struct user *user = clients->users; user; user = user->hh.next) {
		struct client *newest = CONTAINER_OF(user->clients.prev, struct client, user_link);

		if (user->count > than && !newest->peer.creds.is_admin) {
			than = user->count;
			found = newest;
		}
	}
	return found;
}
