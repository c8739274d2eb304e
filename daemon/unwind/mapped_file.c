#include "unwind/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/table.h"
#include "source/program_file.h"
#include "source/rooted_path.h"

#define PROC_PATH_MAX 80

/* This finds a file that was deleted or replaced, for as long as the process runs. */
static int find_in_mappings(const struct mapped_file *file)
{
	uint64_t start = file->mapping.start, end = file->mapping.end;
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "%d/map_files/%" PRIx64 "-%" PRIx64, file->tids[0], start,
		 end);

	int fd = openat(file->proc_fd, path, O_PATH | O_CLOEXEC);

	if (fd >= 0 || errno != ENOENT)
		return fd;

	/* The kernel may have split the mapping since, or joined it with another. */
	*strrchr(path, '/') = '\0';
	fd = openat(file->proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	CLEANUP(closedirp) DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (!list)
		close_fd(&fd);
	for (struct dirent *entry; list && (entry = readdir(list));)
		if (sscanf(entry->d_name, "%" SCNx64 "-%" SCNx64, &start, &end) == 2 &&
		    start <= file->mapping.start && file->mapping.start < end)
			return openat(fd, entry->d_name, O_PATH | O_CLOEXEC);
	return -1;
}

/* The unit's sandbox hides some of the host's files from the daemon, but not from pid 1. */
static int find_in_root(const struct mapped_file *file, unsigned index)
{
	char path[PROC_PATH_MAX] = "/";

	if (index <= MAPPED_FILE_TASKS)
		snprintf(path, sizeof(path), "%d/root",
			 index < MAPPED_FILE_TASKS ? file->tids[index] : 1);

	CLEANUP(close_fd) int root_fd = openat(file->proc_fd, path, O_PATH | O_CLOEXEC);

	return root_fd < 0 ? -1 : rooted_path_open(root_fd, file->mapping.dso->path);
}

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* On overlayfs and btrfs, stat() gives another device than the kernel reports for a mapping. */
static bool is_on_device(int fd, const struct stat *status, const struct file_id *id)
{
	struct statfs file_system;

	return status->st_dev == makedev(id->major, id->minor) ||
	       (fstatfs(fd, &file_system) == 0 && (file_system.f_type == OVERLAYFS_SUPER_MAGIC ||
						   file_system.f_type == BTRFS_SUPER_MAGIC));
}

/* At a path, the inode's number may have passed to a new file, or its contents been replaced. */
static bool is_mapped_inode(const struct mapped_file *file, int fd, const struct stat *status,
			    bool is_at_path)
{
	const struct file_id *id = &file->mapping.dso->file;
	uint64_t then_ns = clock_read_ns(CLOCK_REALTIME) - (clock_mono_ns() - file->time_ns);

	return status->st_ino == id->inode && is_on_device(fd, status, id) &&
	       (!is_at_path || nanoseconds(status->st_ctim) <= then_ns);
}

int mapped_file_open(const struct mapped_file *file, unsigned place, uint64_t *ret_version)
{
	CLEANUP(close_fd) int fd = place ? find_in_root(file, place - 1) : find_in_mappings(file);
	bool has_build_id = file->mapping.dso->build_id_size;
	struct stat status;
	struct error err;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size ||
	    (!has_build_id && !is_mapped_inode(file, fd, &status, place)))
		return -ENOENT;

	uint64_t contents[] = { status.st_size, nanoseconds(status.st_mtim) };

	*ret_version = has_build_id ? 0 : table_hash(contents, sizeof(contents));
	return program_file_open(&(struct program_file){ .fd = fd }, &err);
}
