#include "scope/cgroup_scope.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "process/cgroupfs.h"

#define SLICE_DEPTH_MAX 16

/* Steps from the directory in path to its child. The watch comes first, so no change is missed. */
static int descend(char *path, const char *child, size_t length, int inotify_fd)
{
	size_t used = strlen(path);

	if (inotify_add_watch(inotify_fd, path, IN_CREATE | IN_DELETE | IN_ONLYDIR) < 0)
		return -errno;
	if (used + 1 + length >= PATH_MAX)
		return -ENAMETOOLONG;
	sprintf(path + used, "/%.*s", (int)length, child);
	return access(path, F_OK) < 0 ? -errno : 0;
}

static int find_path(char *path, const char *wanted, int inotify_fd)
{
	size_t root_length = strlen(path);
	int r = 0;

	if (strncmp(wanted, path, root_length) == 0 && strchr("/", wanted[root_length]))
		wanted += root_length;
	while (r == 0 && *(wanted += strspn(wanted, "/"))) {
		size_t length = strcspn(wanted, "/");

		if (length == 2 && strncmp(wanted, "..", length) == 0)
			return -EINVAL;
		r = descend(path, wanted, length, inotify_fd);
		wanted += length;
	}
	return r;
}

/* Only slices are searched: below any other unit, the names are that unit's to choose. */
static int find_unit(char *path, const char *unit, int inotify_fd, int depth)
{
	size_t used = strlen(path);

	int r = descend(path, unit, strlen(unit), inotify_fd);
	if (r != -ENOENT || depth == SLICE_DEPTH_MAX)
		return r;
	path[used] = '\0';

	DIR *directory = opendir(path);

	if (!directory)
		return -errno;
	for (struct dirent *entry; r == -ENOENT && (entry = readdir(directory));) {
		if (fnmatch("*.slice", entry->d_name, 0) != 0)
			continue;
		path[used] = '\0';
		r = descend(path, entry->d_name, strlen(entry->d_name), inotify_fd);
		if (r == 0)
			r = find_unit(path, unit, inotify_fd, depth + 1);
	}
	closedir(directory);
	return r;
}

static bool has_unit_type(const char *unit)
{
	return fnmatch("*.@(service|scope|slice|socket|mount|swap)", unit, FNM_EXTMATCH) == 0;
}

static int find(const struct spec *spec, char *path, int inotify_fd)
{
	char unit[NAME_MAX + 1];

	if (spec->cgroup)
		return find_path(path, spec->cgroup, inotify_fd);
	assert(spec->unit);
	if (strpbrk(spec->unit, "/*?") ||
	    snprintf(unit, sizeof(unit), "%s%s", spec->unit,
		     has_unit_type(spec->unit) ? "" : ".service") >= (int)sizeof(unit))
		return -EINVAL;
	return find_unit(path, unit, inotify_fd, 0);
}

int cgroup_scope_find(const struct spec *spec, int inotify_fd, struct cgroup_scope *ret,
		      struct error *err)
{
	CLEANUP(cgroupfs_clear) struct cgroupfs fs = { 0 };
	const char *name = spec->cgroup ?: spec->unit;
	char path[PATH_MAX];
	struct stat st;

	if (cgroupfs_find(CGROUPFS_MOUNTINFO, &fs) < 0)
		return error_set(err, ENOTSUP,
				 "this needs cgroup v2, which is not mounted; mount the host's on "
				 "/sys/fs/cgroup");
	if (fs.is_v1 && spec->unit)
		return error_set(
			err, ENOTSUP,
			"the perf_event controller is bound to cgroup v1, where systemd has "
			"no units; boot with cgroup_no_v1=perf_event");
	snprintf(path, sizeof(path), "%s", fs.mount);

	int r = find(spec, path, inotify_fd);
	CLEANUP(close_fd) int fd = r < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (r == 0 && fd >= 0 && fstat(fd, &st) == 0) {
		*ret = (struct cgroup_scope){ take_fd(&fd), strdup(path), st.st_ino };
		return 0;
	}
	switch (r = r ?: -errno) {
	case -ENOENT:
		return error_set(err, r,
				 "there is no cgroup '%.200s' under %s; to wait for it, add "
				 "'optional = yes'",
				 name, fs.mount);
	case -EINVAL:
		return error_set(err, r, "'%.200s' is not like %s", name,
				 spec->cgroup ? "/system.slice/cron.service" : "cron.service");
	case -ENOSPC:
		return error_set(err, r, "cannot watch %.200s; raise fs.inotify.max_user_watches",
				 path);
	default:
		return error_set(err, r, "cannot open %.200s: %m", path);
	}
}

static pid_t find_process(int parent_fd, const char *name, int depth)
{
	CLEANUP(close_fd) int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(close_fd) int procs = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	char first[16] = "";
	pid_t pid = read(procs, first, sizeof(first) - 1) > 0 ? (pid_t)strtol(first, NULL, 10) : 0;
	CLEANUP(closedirp) DIR *directory = pid || depth == SLICE_DEPTH_MAX ? NULL : fdopendir(fd);

	if (!directory)
		return pid;
	take_fd(&fd);
	for (const struct dirent *entry; !pid && (entry = readdir(directory));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			pid = find_process(dirfd(directory), entry->d_name, depth + 1);
	return pid;
}

pid_t cgroup_scope_find_process(const struct cgroup_scope *cgroup)
{
	return find_process(cgroup->fd, ".", 0);
}
