#include "scope/cgroup_scope.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/mountinfo.h"
#include "common/span.h"
#include "process/cgroupfs.h"
#include "scope/unit_alias.h"

#define SLICE_DEPTH_MAX 16
#define ALIASES_MAX 8

/* Steps from the directory in path to its child. A watch comes first, so no change is missed. */
static int descend(char *path, const char *child, size_t length, struct watch_set *watches)
{
	size_t used = strlen(path);
	int r = watches ? watch_set_add(watches, path) : 0;

	if (r < 0)
		return r;
	if (used + 1 + length >= PATH_MAX)
		return -ENAMETOOLONG;
	sprintf(path + used, "/%.*s", (int)length, child);
	return access(path, F_OK) < 0 ? -errno : 0;
}

static int find_path(char *path, const char *wanted, struct watch_set *watches)
{
	int r = 0;

	wanted = path_below(wanted, path) ?: wanted;
	while (r == 0 && *(wanted += strspn(wanted, "/"))) {
		size_t length = strcspn(wanted, "/");

		r = descend(path, wanted, length, watches);
		wanted += length;
	}
	return r;
}

/* Only slices are searched: below any other unit, the names are that unit's to choose. */
static int find_unit(char *path, const char *unit, struct watch_set *watches, int depth)
{
	size_t used = strlen(path);

	int r = descend(path, unit, strlen(unit), watches);
	/* systemd puts _ before a name that might be taken for a file of the kernel's. */
	if (r == -ENOENT &&
	    snprintf(path + used, PATH_MAX - used, "/_%s", unit) < (int)(PATH_MAX - used) &&
	    access(path, F_OK) == 0)
		return 0;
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
		r = descend(path, entry->d_name, strlen(entry->d_name), NULL);
		if (r == 0)
			r = find_unit(path, unit, watches, depth + 1);
	}
	closedir(directory);
	return r;
}

static const char *missing_type(const char *unit)
{
	return fnmatch("*.@(service|scope|slice|socket|mount|swap)", unit, FNM_EXTMATCH) == 0
		       ? ""
		       : ".service";
}

int cgroup_scope_check(const struct spec *spec, struct error *err)
{
	if (spec->cgroup && fnmatch("?(*/)..?(/*)", spec->cgroup, FNM_EXTMATCH) == 0)
		return error_set(err, EINVAL, "'%.200s' is not like /system.slice/cron.service",
				 spec->cgroup);
	if (spec->unit && (strpbrk(spec->unit, "/*?") ||
			   strlen(spec->unit) + strlen(missing_type(spec->unit)) > NAME_MAX))
		return error_set(err, EINVAL, "'%.200s' is not like cron.service", spec->unit);
	return 0;
}

static int find(const struct spec *spec, char *path, struct cgroup_scope *scope)
{
	char unit[NAME_MAX + 1];

	if (spec->cgroup)
		return find_path(path, spec->cgroup, scope->watches);
	assert(spec->unit);
	snprintf(unit, sizeof(unit), "%s%s", spec->unit, missing_type(spec->unit));
	for (int i = 0; i < ALIASES_MAX && unit_alias_follow(unit); i++)
		;
	return (scope->unit = strdup(unit)) ? find_unit(path, unit, scope->watches, 0) : -ENOMEM;
}

int cgroup_scope_find(const struct spec *spec, int inotify_fd, struct cgroup_scope *ret,
		      struct error *err)
{
	CLEANUP(cgroupfs_clear) struct cgroupfs fs = { 0 };
	const char *name = spec->cgroup ?: spec->unit;
	char path[PATH_MAX];
	struct stat st;

	if (cgroup_scope_check(spec, err) < 0)
		return -EINVAL;
	if (cgroupfs_find_own(&fs) < 0)
		return error_set(err, ENOTSUP,
				 "this needs cgroup v2, which is not mounted; mount the host's on "
				 "/sys/fs/cgroup");
	if (fs.is_v1 && spec->unit)
		return error_set(
			err, ENOTSUP,
			"the perf_event controller is bound to cgroup v1, where systemd has "
			"no units; boot with cgroup_no_v1=perf_event");
	snprintf(path, sizeof(path), "%s", fs.mount);

	if (!(ret->watches = watch_set_new(inotify_fd)))
		return error_no_memory(err);

	int r = find(spec, path, ret);
	CLEANUP(close_fd) int fd = r < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (r == 0 && fd >= 0 && fstat(fd, &st) == 0) {
		*ret = (struct cgroup_scope){ take_fd(&fd), strdup(path), st.st_ino, ret->watches,
					      ret->unit };
		return 0;
	}
	switch (r = r ?: -errno) {
	case -ENOENT:
		return error_set(err, r,
				 "there is no cgroup '%.200s' under %s; to wait for it, add "
				 "'optional = yes'",
				 name, fs.mount);
	case -ENOSPC:
		return error_set(err, r, "cannot watch %.200s; raise fs.inotify.max_user_watches",
				 path);
	default:
		return error_set(err, r, "cannot open %.200s: %m", path);
	}
}

void cgroup_scope_clear(struct cgroup_scope *scope)
{
	close_fd(&scope->fd);
	free(TAKE(scope->path));
	free(TAKE(scope->unit));
	watch_set_free(TAKE(scope->watches));
}

/* It goes by the same rules as find_unit(). */
bool cgroup_scope_has_path(const struct cgroup_scope *scope, const char *path)
{
	static const char slice[] = ".slice";

	for (size_t length; path && *path++ == '/'; path += length) {
		length = strcspn(path, "/");
		if (span_is((struct span){ path, length }, scope->unit) ||
		    (*path == '_' && span_is((struct span){ path + 1, length - 1 }, scope->unit)))
			return true;
		if (length < strlen(slice) || !starts_with(path + length - strlen(slice), slice))
			break;
	}
	return false;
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
