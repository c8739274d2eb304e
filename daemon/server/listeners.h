/* The two listening sockets: taken from systemd, or made in the runtime directory. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

enum socket_kind {
	SOCKET_EVENTS,
	SOCKET_API,
	SOCKET_KINDS,
};

struct listeners {
	const char *directory;
	int directory_fd, lock_fd;
	int fds[SOCKET_KINDS];
	bool is_inherited[SOCKET_KINDS]; /* its file is systemd's to make, own and remove */
};

/* Claims the directory, which it borrows. listeners_clear() follows, whatever the result. */
int listeners_claim(struct listeners *listeners, const char *directory, struct error *err);

/* Makes the sockets that are missing, and gives them to group; or to ours, for (gid_t)-1. */
int listeners_open(struct listeners *listeners, gid_t group, struct error *err);

/* Closes and removes the sockets, and gives up the directory. It may be called twice. */
void listeners_clear(struct listeners *listeners);
