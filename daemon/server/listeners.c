#include "server/listeners.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/log.h"

#define LOCK_NAME ".lock"

static const char *const names[SOCKET_KINDS] = { "events.sock", "api.sock" };

static bool is_named(int fd, const char *name)
{
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address) - 1;

	return sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) > 0 &&
	       getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
	       strcmp(basename(address.sun_path), name) == 0;
}

static int inherit(struct listeners *listeners, struct error *err)
{
	int end = SD_LISTEN_FDS_START + sd_listen_fds(true);

	for (int fd = SD_LISTEN_FDS_START; fd < end; fd++) {
		enum socket_kind kind =
			is_named(fd, names[SOCKET_API]) ? SOCKET_API : SOCKET_EVENTS;

		if (!is_named(fd, names[kind]) || listeners->is_inherited[kind])
			return error_set(
				err, EINVAL,
				"the socket unit passed something else than the stream sockets "
				"events.sock and api.sock; correct its ListenStream= lines");
		fcntl(fd, F_SETFL, O_NONBLOCK);
		listeners->fds[kind] = fd;
		listeners->is_inherited[kind] = true;
	}
	return 0;
}

static int unusable(const struct listeners *listeners, int code, struct error *err)
{
	return error_set(
		err, code,
		"cannot use the runtime directory %s: %m; create it for this user, or name "
		"another with --runtime-dir",
		listeners->directory);
}

/*
 * Any user may lock a directory, so the lock is on a file that only the daemon can open. With it,
 * two daemons that start together cannot both take a socket for a crashed one's.
 */
static int lock(struct listeners *listeners, struct error *err)
{
	for (struct stat st = { 0 }; !st.st_nlink;) {
		CLEANUP(close_fd)
		int fd = openat(listeners->directory_fd, LOCK_NAME,
				O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (fd < 0)
			return unusable(listeners, errno, err);
		if (flock(fd, LOCK_EX | LOCK_NB) < 0)
			return error_set(
				err, EADDRINUSE,
				"another tracepointd is running in %s; stop it, or name another "
				"directory with --runtime-dir",
				listeners->directory);
		if (fstat(fd, &st) < 0)
			return unusable(listeners, errno, err);
		/* Otherwise its holder has just ended, and removed it. */
		if (st.st_nlink)
			listeners->lock_fd = take_fd(&fd);
	}
	return 0;
}

int listeners_claim(struct listeners *listeners, const char *directory, struct error *err)
{
	*listeners = (struct listeners){ directory, .directory_fd = -1, .lock_fd = -1,
					 .fds = { -1, -1 } };

	int r = inherit(listeners, err);
	if (r < 0 ||
	    (listeners->is_inherited[SOCKET_EVENTS] && listeners->is_inherited[SOCKET_API]))
		return r;
	if (strlen(directory) + 1 + strlen(names[SOCKET_EVENTS]) >=
	    sizeof(((struct sockaddr_un *)0)->sun_path))
		return error_set(
			err, ENAMETOOLONG,
			"the runtime directory %s is longer than the limit of 95 bytes that "
			"sockets set; name another with --runtime-dir",
			directory);

	/* The sockets' own mode says who may connect, whatever the umask. */
	if (mkdir(directory, 0755) == 0)
		chmod(directory, 0755);
	else if (errno != EEXIST)
		return unusable(listeners, errno, err);
	listeners->directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (listeners->directory_fd < 0)
		return unusable(listeners, errno, err);
	return lock(listeners, err);
}

/* Whether something accepts connections there, or would if its queue had room. */
static bool is_served(const struct sockaddr_un *address)
{
	CLEANUP(close_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	       (errno != ECONNREFUSED && errno != ENOENT);
}

static int make_socket(struct listeners *listeners, enum socket_kind kind, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = address.sun_path;
	struct stat st;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", listeners->directory,
		 names[kind]);
	if (lstat(path, &st) == 0 && !S_ISSOCK(st.st_mode))
		return error_set(err, EEXIST, "%s is in the way, and is no socket; remove it",
				 path);
	if (is_served(&address))
		return error_set(
			err, EADDRINUSE,
			"%s is in use; stop tracepointd.socket or whatever else listens there, or "
			"name another directory with --runtime-dir",
			path);
	unlink(path);

	CLEANUP(close_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mode_t before = umask(0117);
	int r = bind(fd, (struct sockaddr *)&address, sizeof(address));

	umask(before);
	if (r < 0)
		return unusable(listeners, errno, err);
	listeners->fds[kind] = take_fd(&fd);
	return 0;
}

static int set_group(struct listeners *listeners, enum socket_kind kind, gid_t group,
		     struct error *err)
{
	gid_t wanted = group == (gid_t)-1 ? getegid() : group;
	struct stat st;

	if (!listeners->is_inherited[kind]) {
		if (fchownat(listeners->directory_fd, names[kind], -1, wanted,
			     AT_SYMLINK_NOFOLLOW) == 0)
			return 0;
		return error_set(err, errno,
				 "cannot give %s/%s to group %u: %m; make the daemon a member of "
				 "socket_group, or grant CAP_CHOWN",
				 listeners->directory, names[kind], wanted);
	}

	CLEANUP(freep) char *path = NULL;

	if (group != (gid_t)-1 && asprintf(&path, "%s/%s", listeners->directory, names[kind]) > 0 &&
	    stat(path, &st) == 0 && st.st_gid != group)
		log_warning(
			"socket_group does not apply to %s, which systemd made; set SocketGroup= "
			"with `systemctl edit tracepointd.socket`",
			path);
	return 0;
}

int listeners_open(struct listeners *listeners, gid_t group, struct error *err)
{
	int r = 0;

	for (enum socket_kind kind = 0; kind < SOCKET_KINDS && r == 0; kind++) {
		bool is_new = listeners->fds[kind] < 0;

		if (is_new)
			r = make_socket(listeners, kind, err);
		if (r == 0)
			r = set_group(listeners, kind, group, err);
		if (r == 0 && is_new && listen(listeners->fds[kind], SOMAXCONN) < 0)
			r = unusable(listeners, errno, err);
	}
	return r;
}

void listeners_clear(struct listeners *listeners)
{
	for (enum socket_kind kind = 0; kind < SOCKET_KINDS; kind++) {
		if (listeners->fds[kind] >= 0 && !listeners->is_inherited[kind])
			unlinkat(listeners->directory_fd, names[kind], 0);
		close_fd(&listeners->fds[kind]);
	}
	if (listeners->lock_fd >= 0)
		unlinkat(listeners->directory_fd, LOCK_NAME, 0);
	close_fd(&listeners->lock_fd);
	close_fd(&listeners->directory_fd);
}
