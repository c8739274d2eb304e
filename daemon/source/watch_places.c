#include "source/watch_places.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"
#include "fetch/mount_table.h"
#include "source/rooted_path.h"

int watch_places_open_root(void)
{
	int fd = open("/proc/1/root", O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* The places are looked up every second, so the host's mounts are read only when they change. */
static int get_mounts(const struct mount_list **ret)
{
	static struct mount_list mounts;
	static FILE *file;

	*ret = &mounts;
	if (!file && !(file = fopen(mount_table_file, "re")))
		return -errno;
	if (poll(&(struct pollfd){ fileno(file), .events = POLLPRI }, 1, 0) <= 0 && mounts.count)
		return 0;
	return mount_list_read(file, &mounts);
}

/* Appends the names of a part that does not exist. */
static int append_missing(char out[PATH_MAX], char *names)
{
	size_t length = strlen(out);

	for (const char *name; (name = strsep(&names, "/"));) {
		if (strcmp(name, "..") == 0)
			return -ENOENT;
		if (*name && strcmp(name, ".") != 0)
			length += snprintf(out + length, PATH_MAX - length, "/%s", name);
		if (length >= PATH_MAX)
			return -ENAMETOOLONG;
	}
	return 0;
}

/* Resolves links and ".." in as much of the path as exists. */
static int resolve(const char *path, char out[PATH_MAX], bool *ret_exists)
{
	CLEANUP(close_fd) int root_fd = watch_places_open_root();
	CLEANUP(close_fd) int fd = -1;
	char known[PATH_MAX], link[sizeof("/proc/self/fd/-2147483648")], *slash;

	if (root_fd < 0)
		return root_fd;
	if (strlen(path) >= sizeof(known))
		return -ENAMETOOLONG;
	strcpy(known, path);
	while (((fd = rooted_path_open(root_fd, known)) == -ENOENT || fd == -ENOTDIR) &&
	       (slash = strrchr(known, '/')))
		*slash = '\0';
	if (fd < 0)
		return fd;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, out, PATH_MAX - 1);

	if (length < 0)
		return -errno;
	out[length > 1 ? length : 0] = '\0';
	*ret_exists = strlen(known) == strlen(path);
	return append_missing(
		out, memmove(known, path + strlen(known), strlen(path) - strlen(known) + 1));
}

static const struct mount_entry *find_root(const struct mount_list *mounts)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (!*mounts->entries[i].point)
			return &mounts->entries[i];
	return NULL;
}

/* Goes from mount to mount as a lookup does, and so passes by those that others hide. */
static const struct mount_entry *mount_at(const struct mount_list *mounts, const char *path)
{
	const struct mount_entry *found = NULL, *next = find_root(mounts);

	for (size_t steps = 0; next && steps < mounts->count; steps++) {
		found = TAKE(next);
		for (const struct mount_entry *entry = mounts->entries;
		     entry < mounts->entries + mounts->count; entry++)
			if (entry->parent_id == found->id && entry != found &&
			    path_below(path, entry->point) &&
			    (!next || strlen(entry->point) < strlen(next->point)))
				next = entry;
	}
	return found;
}

static enum inode_numbers inode_numbers_of(const char *type)
{
	if (fnmatch("@(ext[234]|xfs|f2fs|zfs|tmpfs|devtmpfs|ramfs)", type, FNM_EXTMATCH) == 0)
		return INODES_UNIQUE;
	return strcmp(type, "btrfs") == 0 ? INODES_SHARED : INODES_UNSTABLE;
}

static int add_place(struct watch_places *places, const struct mount_entry *mount, const char *path)
{
	if (places->count == WATCH_PLACES_MAX)
		return -E2BIG;

	struct watch_place *place = &places->list[places->count++];

	*place = (struct watch_place){ mount->device, inode_numbers_of(mount->type),
				       .path = strdup(path), strlen(mount->point) };
	if (asprintf(&place->within, "%s%s", mount->root, path + place->mount_point_length) < 0)
		place->within = NULL;
	return place->path && place->within ? 0 : -ENOMEM;
}

static int add_places(struct watch_places *places, const struct mount_list *mounts,
		      const char *path)
{
	const struct mount_entry *own = mount_at(mounts, path);
	int r = own ? add_place(places, own, path) : -ENODEV;

	for (size_t i = 0; i < mounts->count && r == 0; i++) {
		const struct mount_entry *entry = &mounts->entries[i];
		const char *rest = path_below(entry->point, path);

		/* A namespace that is bound to a file, as in /run/netns, cannot be changed. */
		if (rest && *rest && strcmp(entry->type, "nsfs") != 0 &&
		    mount_at(mounts, entry->point) == entry)
			r = add_place(places, entry, entry->point);
	}
	return r;
}

int watch_places_find(const char *path, struct watch_places *ret, struct error *err)
{
	const struct mount_list *mounts;
	char real[PATH_MAX];
	int r = resolve(path, real, &ret->exists);

	if (r == -EXDEV)
		return error_set(err, EINVAL,
				 "%.200s leads through a link in /proc; give the file's own path",
				 path);
	if (r < 0)
		return error_set(err, r, "cannot look up %.200s in the root of process 1: %m%s",
				 path, r == -EACCES ? "; the daemon needs CAP_SYS_PTRACE" : "");
	if ((r = get_mounts(&mounts)) < 0)
		return error_set(err, r, "cannot read the host's mounts in %s: %m",
				 mount_table_file);
	if ((r = add_places(ret, mounts, real)) == -E2BIG)
		return error_set(err, r,
				 "%.200s has more than the limit of %d mounts; watch its parts",
				 path, WATCH_PLACES_MAX);
	return r < 0 ? error_set(err, r, "cannot find the mount of %.200s: %m", path) : 0;
}

void watch_places_clear(struct watch_places *places)
{
	while (places->count) {
		free(places->list[--places->count].within);
		free(places->list[places->count].path);
	}
}

uint64_t watch_places_hash(const struct watch_places *places)
{
	uint64_t hash = 0;

	for (const struct watch_place *at = places->list; at < places->list + places->count; at++)
		hash = 31 * (hash + at->device + table_hash(at->within, strlen(at->within))) +
		       table_hash(at->path, strlen(at->path));
	return hash;
}

static bool is_under_other_mount(const struct watch_places *places, const struct watch_place *own,
				 const char *path)
{
	for (const struct watch_place *at = places->list; at < places->list + places->count; at++)
		if (at != own && path_below(path, at->path) && path_below(at->path, own->path))
			return true;
	return false;
}

bool watch_places_locate(const struct watch_places *places, uint32_t device, const char *within,
			 char *out, size_t size)
{
	for (const struct watch_place *at = places->list; at < places->list + places->count; at++) {
		const char *rest = at->device == device ? path_below(within, at->within) : NULL;

		if (rest &&
		    (size_t)snprintf(out, size, "%s%s", at->path, *at->path || *rest ? rest : "/") <
			    size &&
		    !is_under_other_mount(places, at, out))
			return true;
	}
	return false;
}

bool watch_places_hold(const struct watch_places *places, uint32_t device, const char *within)
{
	for (const struct watch_place *at = places->list; at < places->list + places->count; at++)
		if (at->device == device && path_below(within, at->within))
			return true;
	return false;
}

bool watch_places_lie_below(const struct watch_places *places, uint32_t device, const char *within)
{
	for (const struct watch_place *at = places->list; at < places->list + places->count; at++)
		if (at->device == device && *(path_below(at->within, within) ?: ""))
			return true;
	return false;
}
