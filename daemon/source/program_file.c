#include "source/program_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/strv.h"
#include "common/span.h"
#include "source/rooted_path.h"

#ifdef __aarch64__
#define MULTIARCH "aarch64-linux-gnu"
#else
#define MULTIARCH "x86_64-linux-gnu"
#endif

#define DIRECTORY_ENTRIES_MAX 65536

static const char *const library_directories[] = {
	"/usr/local/lib",
	"/usr/local/lib64",
	"/lib/" MULTIARCH,
	"/usr/lib/" MULTIARCH,
	"/lib64",
	"/usr/lib64",
	"/lib",
	"/usr/lib",
	NULL,
};

static const char *const program_directories[] = {
	"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", NULL,
};

struct fd_path {
	char text[32];
};

static const char *path_of_fd(int fd, struct fd_path *path)
{
	snprintf(path->text, sizeof(path->text), "/proc/self/fd/%d", fd);
	return path->text;
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Returns the file's mode. */
static int identify(int fd, struct file_identity *ret)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
		return -errno;
	*ret = (struct file_identity){
		makedev(status.stx_dev_major, status.stx_dev_minor),
		status.stx_ino,
		status.stx_size,
		nanoseconds(status.stx_mtime),
		status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
	};
	return status.stx_mode;
}

static int open_in(int root_fd, const char *directory, const char *name)
{
	CLEANUP(freep) char *path = NULL;

	if (asprintf(&path, "%s/%s", directory, name) < 0) {
		path = NULL;
		return -ENOMEM;
	}

	int fd = rooted_path_open(root_fd, path);

	return fd == -ENOTDIR ? -ENOENT : fd;
}

/* Lists libc.so.6 for "libc", but not libc.so.6.1, and not libc.so, which is a linker script. */
static void list_versions(int root_fd, const char *directory, const char *name, struct strv *found)
{
	CLEANUP(close_fd) int fd = rooted_path_open(root_fd, directory);
	struct fd_path path;
	CLEANUP(closedirp) DIR *listing = fd < 0 ? NULL : opendir(path_of_fd(fd, &path));
	struct strv longer = { 0 };
	struct dirent *entry;

	for (int i = 0; listing && i < DIRECTORY_ENTRIES_MAX && (entry = readdir(listing)); i++) {
		const char *suffix = entry->d_name + strlen(name);

		if (starts_with(entry->d_name, name) &&
		    fnmatch("?(.musl-*).so.[0-9]*", suffix, FNM_EXTMATCH) == 0)
			strv_add(&longer, entry->d_name);
	}
	strv_sort_unique(&longer);
	STRV_EACH(file, &longer) {
		const char *last = found->count ? found->items[found->count - 1] : NULL;

		if (!last || !starts_with(file, last) || file[strlen(last)] != '.')
			strv_add(found, file);
	}
	strv_clear(&longer);
}

static int open_library(int root_fd, const char *directory, const char *name, struct error *err)
{
	CLEANUP(strv_clear) struct strv versions = { 0 };
	char file[NAME_MAX + 1];

	if (strstr(name, ".so"))
		return open_in(root_fd, directory, name);
	list_versions(root_fd, directory, name, &versions);
	if (versions.count > 1)
		return error_set(err, ENOTUNIQ, "%s has both %s and %s; name one of them",
				 directory, versions.items[0], versions.items[1]);
	snprintf(file, sizeof(file), "%s.so", name);
	return open_in(root_fd, directory, versions.count ? versions.items[0] : file);
}

static int open_by_short_name(int root_fd, const char *name, struct error *err)
{
	bool may_be_library = starts_with(name, "lib") || strstr(name, ".so");
	int fd = -ENOENT;

	for (size_t i = 0; may_be_library && fd == -ENOENT && library_directories[i]; i++)
		fd = open_library(root_fd, library_directories[i], name, err);
	for (size_t i = 0; fd == -ENOENT && program_directories[i]; i++)
		fd = open_in(root_fd, program_directories[i], name);
	return fd;
}

int program_file_find(int root_fd, const char *name, struct program_file *ret, struct error *err)
{
	bool is_path = strchr(name, '/');

	ret->fd = -1;
	if (is_path && name[0] != '/')
		return error_set(err, EINVAL, "'%s' is a relative path; give an absolute one",
				 name);

	int r = is_path ? open_in(root_fd, "", name) : open_by_short_name(root_fd, name, err);

	if (r == -ENOTUNIQ)
		return r;
	if (r == -EXDEV)
		return error_set(err, r,
				 "%s leads through a link in /proc; give the path that the process "
				 "itself sees, with pid, cgroup or unit",
				 name);
	if (r == -ENOENT && !is_path)
		return error_set(err, r,
				 "there is no library or program '%s' in the usual directories; "
				 "give its absolute path",
				 name);
	if (r >= 0)
		r = identify(ret->fd = r, &ret->identity);
	if (r < 0)
		return error_set(err, r, "cannot open %s: %m", name);
	/* Opening a device can set it going, and the files of /proc and /sys are no programs. */
	if (!S_ISREG(r) || !ret->identity.size)
		return error_set(err, ENOEXEC, "%s: it is %s, and not an ELF file", name,
				 S_ISDIR(r)   ? "a directory"
				 : S_ISREG(r) ? "empty"
					      : "a special file");
	return 0;
}

void program_file_close(struct program_file *file)
{
	close_fd(&file->fd);
}

int program_file_open(const struct program_file *file, struct error *err)
{
	struct fd_path path;
	/* The file's owner could hold a lease on it, for which a plain open would wait. */
	int fd = open(path_of_fd(file->fd, &path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? error_set(err, errno, "cannot read it: %m") : fd;
}

bool program_file_is_overwritten(const struct program_file *file)
{
	struct file_identity now;

	return identify(file->fd, &now) >= 0 && memcmp(&now, &file->identity, sizeof(now)) != 0;
}

void program_file_watch(const struct program_file *file, int inotify_fd)
{
	struct fd_path path;

	/* Without the watch, the change is noticed within a second. */
	inotify_add_watch(inotify_fd, path_of_fd(file->fd, &path),
			  IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_MASK_ADD);
}
