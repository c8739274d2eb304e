/* A cgroup's id is the inode number of its directory. */
#include "process/cgroupfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mountinfo.h"

#define CONTROLLER "perf_event"

/* Whether the list, which has commas between its words and ends at length, holds the controller. */
static bool names_controller(const char *list, size_t length)
{
	for (size_t at = 0, size; at < length; at += size + 1) {
		size = MIN(strcspn(list + at, ",\n"), length - at);
		if (size == strlen(CONTROLLER) && memcmp(list + at, CONTROLLER, size) == 0)
			return true;
	}
	return false;
}

/* A line reads "NUMBER:CONTROLLERS:PATH", and v2 has no controllers. Returns the path, or NULL. */
static const char *find_membership(const char *memberships, bool in_v1)
{
	for (const char *line = memberships, *end; (end = strchr(line, '\n')); line = end + 1) {
		const char *list = memchr(line, ':', end - line);
		const char *colon = list ? memchr(list + 1, ':', end - list - 1) : NULL;

		if (colon &&
		    (in_v1 ? names_controller(list + 1, colon - list - 1) : colon == list + 1))
			return colon + 1;
	}
	return NULL;
}

/* The last word of a line has the options of the file system. */
static void consider(char *line, struct cgroupfs *best)
{
	const char *options = strrchr(line, ' ');
	struct mount_entry mount;

	if (!options || !mount_entry_parse(line, &mount))
		return;

	bool is_v1 = strcmp(mount.type, "cgroup") == 0 &&
		     names_controller(options + 1, strlen(options + 1));

	if (!is_v1 && (best->is_v1 || strcmp(mount.type, "cgroup2") != 0))
		return;
	/* Of several mounts of one hierarchy, the one that shows the most of it. */
	if (best->mount && is_v1 == best->is_v1 && strlen(mount.root) >= strlen(best->root))
		return;
	cgroupfs_clear(best);
	*best = (struct cgroupfs){ strdup(mount.point), strdup(mount.root), is_v1 };
	if (!best->mount || !best->root)
		cgroupfs_clear(best);
}

int cgroupfs_find(const char *mountinfo_path, struct cgroupfs *ret)
{
	CLEANUP(fclosep) FILE *file = fopen(mountinfo_path, "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;

	*ret = (struct cgroupfs){ 0 };
	if (!file)
		return -errno;
	while (getline(&line, &capacity, file) > 0)
		consider(line, ret);
	return ret->mount ? 0 : -ENOENT;
}

/* A task's `cgroup` file names a controller only if that is bound to a v1 hierarchy. */
int cgroupfs_find_own(struct cgroupfs *ret)
{
	CLEANUP(freep) char *memberships = NULL;
	int r = cgroupfs_find("/proc/self/mountinfo", ret);

	if (r < 0 || ret->is_v1 ||
	    file_read(AT_FDCWD, "/proc/self/cgroup", MIB, &memberships, NULL) < 0 ||
	    !find_membership(memberships, true))
		return r;
	cgroupfs_clear(ret);
	return -ENOENT;
}

void cgroupfs_clear(struct cgroupfs *fs)
{
	free(fs->mount);
	free(fs->root);
	*fs = (struct cgroupfs){ 0 };
}

/* Adds the directories in one to the queue, which holds each path with its NUL. */
static void queue_children(const char *directory, const char *path, struct text *queue)
{
	DIR *listing = opendir(directory);

	if (!listing)
		return;
	for (const struct dirent *entry;
	     queue->length < CGROUPFS_WALK_MAX_BYTES && (entry = readdir(listing));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			text_printf(queue, "%s/%s%c", path, entry->d_name, '\0');
	closedir(listing);
}

/* Breadth first, so that a tenant's deep or wide subtree cannot crowd out the host's units. */
void cgroupfs_walk(const struct cgroupfs *fs,
		   bool (*visit)(void *userdata, uint64_t id, const char *path), void *userdata)
{
	CLEANUP(text_clear) struct text queue = { 0 };
	char directory[PATH_MAX], path[PATH_MAX];
	struct stat status;

	text_append(&queue, fs->root, strlen(fs->root) + 1);
	for (size_t at = 0; at < queue.length; at += strlen(queue.data + at) + 1) {
		const char *below_root = queue.data + at + strlen(fs->root);

		if (snprintf(path, sizeof(path), "%s", queue.data + at) >= PATH_MAX ||
		    snprintf(directory, sizeof(directory), "%s%s", fs->mount, below_root) >=
			    PATH_MAX ||
		    stat(directory, &status) < 0)
			continue;
		if (!visit(userdata, status.st_ino, path[0] ? path : "/"))
			return;
		/* Most have no children, and listing their dozens of files is what takes time. */
		if (status.st_nlink != 2)
			queue_children(directory, path, &queue);
	}
}

uint64_t cgroupfs_id_of_task(const struct cgroupfs *fs, const char *memberships)
{
	const char *path = find_membership(memberships, fs->is_v1);
	size_t root_length = strlen(fs->root);
	char directory[PATH_MAX];
	struct stat status;

	if (!path || strncmp(path, fs->root, root_length) != 0 ||
	    !strchr("/\n", path[root_length]) ||
	    snprintf(directory, sizeof(directory), "%s%.*s", fs->mount,
		     (int)strcspn(path + root_length, "\n"), path + root_length) >= PATH_MAX)
		return 0;
	return stat(directory, &status) < 0 ? 0 : status.st_ino;
}

bool cgroupfs_only_root_can_make(const struct cgroupfs *fs, const char *path)
{
	char directory[PATH_MAX];
	struct stat top, status;

	if (!(path = path_below(path, fs->root)) || !*path || stat(fs->mount, &top) < 0)
		return false;
	for (const char *end = path; (end = strchr(end + 1, '/'));)
		if (snprintf(directory, sizeof(directory), "%s%.*s", fs->mount, (int)(end - path),
			     path) >= PATH_MAX ||
		    stat(directory, &status) < 0 || !file_has_sole_writer(&status, top.st_uid))
			return false;
	return true;
}
