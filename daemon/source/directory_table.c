#include "source/directory_table.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "source/rooted_path.h"

/* A scan holds up the worker, and has a descriptor and a buffer open for each level. */
#define SCAN_NS (5 * NS_PER_S)
#define SCAN_DEPTH_MAX 512

struct directory *directory_table_find(const struct directory_table *table,
				       struct directory_key key)
{
	struct directory *directory;

	HASH_FIND(hh, table->all, &key, sizeof(key), directory);
	return directory;
}

static ptrdiff_t bytes_for(size_t name_length)
{
	return (ptrdiff_t)(sizeof(struct directory) + name_length + 1);
}

void directory_table_remove(struct directory_table *table, struct directory *directory)
{
	memory_charge(MEMORY_TABLES, -bytes_for(strlen(directory->name)));
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it is in the table */
	HASH_DELETE(hh, table->all, directory);
	free(directory);
}

static struct directory *parent_of(const struct directory_table *table,
				   const struct directory *directory)
{
	return directory_table_find(
		table, (struct directory_key){ directory->key.device, directory->parent });
}

/* A directory mostly follows its parent in the table, so few rounds are needed. */
void directory_table_remove_tree(struct directory_table *table, struct directory *directory)
{
	struct directory *next;
	unsigned before;

	directory_table_remove(table, directory);
	do {
		before = HASH_COUNT(table->all);
		HASH_ITER(hh, table->all, directory, next)
			if (directory->parent && !parent_of(table, directory))
				directory_table_remove(table, directory);
	} while (HASH_COUNT(table->all) < before);
}

void directory_table_clear(struct directory_table *table)
{
	while (table->all)
		directory_table_remove(table, table->all);
	table->is_complete = false;
}

bool directory_table_put(struct directory_table *table, struct directory_key key, uint64_t parent,
			 struct span name)
{
	struct directory *old = directory_table_find(table, key), *directory = NULL;

	if (old)
		directory_table_remove(table, old);
	if (HASH_COUNT(table->all) < DIRECTORIES_MAX && !memory_tables_are_full())
		directory = calloc(1, bytes_for(name.length));
	if (directory) {
		directory->key = key;
		directory->parent = parent;
		memcpy(directory->name, name.at, name.length);
		HASH_ADD(hh, table->all, key, sizeof(key), directory);
	}
	if (!directory || !directory->hh.tbl) {
		free(directory);
		return table->is_complete = false;
	}
	memory_charge(MEMORY_TABLES, bytes_for(name.length));
	return true;
}

char *directory_table_prepend(const struct directory_table *table,
			      const struct directory *directory, const char *buffer, char *start)
{
	for (; directory; directory = parent_of(table, directory)) {
		size_t length = strlen(directory->name);

		if (length >= (size_t)(start - buffer))
			return NULL;
		start = memcpy(start - length, directory->name, length);
		if (!directory->parent)
			return start;
		*--start = '/';
	}
	return NULL;
}

struct scan {
	struct directory_table *table;
	const struct watch_places *places;
	const struct watch_place *place;
	uint64_t deadline_ns;
	struct text path; /* the host's */
};

/* Two places can show one directory. On btrfs, two directories can have one number. */
static void scan_put(struct scan *scan, uint64_t inode, uint64_t parent, const char *name)
{
	struct directory_key key = { scan->place->device, inode };
	const struct directory *known = directory_table_find(scan->table, key);

	if (!known)
		directory_table_put(scan->table, key, parent, span_of(name));
	else if (scan->place->inodes != INODES_UNIQUE &&
		 (known->parent != parent || strcmp(known->name, name) != 0))
		scan->table->is_complete = false;
}

static bool is_other_mount(const struct scan *scan)
{
	for (size_t i = 1; i < scan->places->count; i++)
		if (strcmp(scan->places->list[i].path, scan->path.data) == 0)
			return true;
	return false;
}

static void scan_child(struct scan *scan, int parent_fd, uint64_t parent, const char *name,
		       unsigned depth);

/* Takes fd. The directory is added with its first subdirectory, unless name is NULL. */
static void scan_children(struct scan *scan, int fd, uint64_t parent, const char *name,
			  unsigned depth)
{
	CLEANUP(closedirp) DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	struct stat status;

	if (!stream || fstat(fd, &status) < 0) {
		scan->table->is_complete &= errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
		if (!stream)
			close_fd(&fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(stream));) {
		if (clock_mono_ns() > scan->deadline_ns || depth > SCAN_DEPTH_MAX) {
			scan->table->is_complete = false;
			return;
		}
		if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) ||
		    strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		if (name)
			scan_put(scan, status.st_ino, parent, TAKE(name));
		scan_child(scan, fd, status.st_ino, entry->d_name, depth + 1);
	}
}

static int open_directory(int parent_fd, const char *name)
{
	return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void scan_child(struct scan *scan, int parent_fd, uint64_t parent, const char *name,
		       unsigned depth)
{
	size_t length = scan->path.length;

	text_printf(&scan->path, "/%s", name);
	if (scan->path.failed) {
		scan->table->is_complete = false;
		return;
	}
	if (!is_other_mount(scan))
		scan_children(scan, open_directory(parent_fd, name), parent, name, depth);
	scan->path.data[scan->path.length = length] = '\0';
}

/*
 * The top is the nearest directory above the place that exists, so that the place itself may come,
 * go and be replaced. A mount point has nothing above it in its file system.
 */
static void scan_place(struct scan *scan, int root_fd)
{
	const struct watch_place *place = scan->place;
	size_t whole = strlen(place->path);
	CLEANUP(freep) char *top = strdup(place->path);
	CLEANUP(freep) char *within = strdup(place->within);
	CLEANUP(close_fd) int fd = -ENOENT;
	struct stat status;

	if (top && whole == place->mount_point_length)
		fd = rooted_path_open(root_fd, top);
	while (top && fd == -ENOENT && strlen(top) > place->mount_point_length) {
		*strrchr(top, '/') = '\0';
		fd = rooted_path_open(root_fd, top);
	}
	if (!top || !within || fd < 0 || fstat(fd, &status) < 0) {
		scan->table->is_complete = false;
		return;
	}

	const char *rest = place->path + strlen(top);

	within[strlen(within) - strlen(rest)] = '\0';
	scan_put(scan, status.st_ino, 0, within);
	text_reset(&scan->path);
	text_puts(&scan->path, top);
	if (!*rest)
		scan_children(scan, open_directory(fd, "."), 0, NULL, 0);
	else if (!strchr(rest + 1, '/'))
		scan_child(scan, fd, status.st_ino, rest + 1, 0);
}

void directory_table_scan(struct directory_table *table, const struct watch_places *places)
{
	struct scan scan = { table, places, .deadline_ns = clock_mono_ns() + SCAN_NS };
	CLEANUP(close_fd) int root_fd = watch_places_open_root();

	table->is_complete = true;
	for (scan.place = places->list; scan.place < places->list + places->count; scan.place++)
		if (scan.place->inodes != INODES_UNSTABLE)
			scan_place(&scan, root_fd);
	text_clear(&scan.path);
}
