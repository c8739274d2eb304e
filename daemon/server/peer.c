#include "server/peer.h"

#include <sys/socket.h>

#include "base/cleanup.h"

int peer_read(struct peer *peer, int fd)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials), groups_size = 0;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0 ||
	    (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &groups_size) < 0 && errno != ERANGE))
		return -errno;

	CLEANUP(freep) gid_t *groups = malloc(sizeof(gid_t) + groups_size);

	if (!groups)
		return -ENOMEM;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &groups_size) < 0)
		return -errno;
	groups[0] = credentials.gid;
	*peer = (struct peer){
		.pid = credentials.pid,
		.uid = credentials.uid,
		.creds = { .groups = TAKE(groups), .group_count = 1 + groups_size / sizeof(gid_t) },
	};
	return 0;
}

void peer_clear(struct peer *peer)
{
	free(TAKE(peer->creds.groups));
}

void peer_set_admin(struct peer *peer, gid_t admin_group)
{
	peer->creds.is_admin =
		peer->uid == 0 || peer->uid == geteuid() ||
		(admin_group != (gid_t)-1 && peer_creds_in_group(&peer->creds, admin_group));
}
