/* Who is at the other end of a connection, as the kernel recorded it at connect(). */
#pragma once

#include "stream/acl.h"

struct peer {
	pid_t pid; /* 0 outside the daemon's pid namespace */
	uid_t uid;
	struct peer_creds creds;
};

int peer_read(struct peer *peer, int fd);
void peer_clear(struct peer *peer);

/* Root and the daemon's own user are admins whatever admin_group is. It may be (gid_t)-1. */
void peer_set_admin(struct peer *peer, gid_t admin_group);
