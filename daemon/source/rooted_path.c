/* This is openat2()'s RESOLVE_IN_ROOT, a call that the unit's RestrictSUIDSGID= forbids. */
#include "source/rooted_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/cleanup.h"

#define DEPTH_MAX 128
#define LINKS_MAX 40

/* ".." goes back to a directory that is still open, so a rename meanwhile cannot mislead it. */
struct walk {
	int fds[DEPTH_MAX]; /* The first is the root, which is only borrowed. */
	size_t depth;
	unsigned links;
	char path[PATH_MAX], *rest;
};

static void go_up(struct walk *walk)
{
	if (walk->depth)
		close(walk->fds[walk->depth--]);
}

static void go_to_root(struct walk *walk)
{
	while (walk->depth)
		go_up(walk);
}

/* Puts the link's text in front of the rest of the path. */
static int follow_link(struct walk *walk, int fd)
{
	const char *rest = walk->rest ?: "";
	char target[PATH_MAX];
	ssize_t length = readlinkat(fd, "", target, sizeof(target));
	struct statfs file_system;

	if (length < 0 || fstatfs(fd, &file_system) < 0)
		return -errno;
	if (file_system.f_type == PROC_SUPER_MAGIC)
		return -EXDEV;
	if (++walk->links > LINKS_MAX)
		return -ELOOP;
	if (length + strlen(rest) + 2 > sizeof(target))
		return -ENAMETOOLONG;
	target[length] = '/';
	memcpy(target + length + 1, rest, strlen(rest) + 1);
	if (target[0] == '/')
		go_to_root(walk);
	walk->rest = memcpy(walk->path, target, strlen(target) + 1);
	return 0;
}

static int go_down(struct walk *walk, const char *name)
{
	CLEANUP(close_fd)
	int fd = openat(walk->fds[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, fd);
	if (walk->depth + 1 == DEPTH_MAX)
		return -ENAMETOOLONG;
	walk->fds[++walk->depth] = take_fd(&fd);
	return 0;
}

int rooted_path_open(int root_fd, const char *path)
{
	CLEANUP(go_to_root) struct walk walk = { .fds = { root_fd } };
	int r = 0;

	if (strlen(path) >= sizeof(walk.path))
		return -ENAMETOOLONG;
	walk.rest = memcpy(walk.path, path, strlen(path) + 1);
	for (const char *name; r == 0 && (name = strsep(&walk.rest, "/"));) {
		if (strcmp(name, "..") == 0)
			go_up(&walk);
		else if (name[0] && strcmp(name, ".") != 0)
			r = go_down(&walk, name);
	}
	if (r == 0 && (r = fcntl(walk.fds[walk.depth], F_DUPFD_CLOEXEC, 0)) < 0)
		return -errno;
	return r;
}
