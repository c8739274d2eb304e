/* The connections of each user, so that places can be shared out fairly. */
#pragma once

#include "base/table.h"
#include "server/client.h"

struct user {
	uid_t uid;
	size_t count;
	struct list clients; /* oldest first */
	UT_hash_handle hh;
};

/* Returns -ENOMEM. users_remove() does nothing to a client that was not added. */
int users_add(struct client *client);
void users_remove(struct client *client);

size_t users_count_connections(const struct clients *clients, uid_t uid);

/* The newest connection of the reader who has the most, if that is more than `than`; or NULL. */
struct client *users_find_excess(const struct clients *clients, size_t than);
