#include "ctl/symbols/mapped_file.h"

#ifdef HAVE_DW

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

/* The kernel reports at most this much of a build id. */
#define BUILD_ID_BYTES_MAX 20

/* The path comes from a record, and opening a device or a FIFO can act or block. */
static int open_regular(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat info;

	if (handle < 0)
		return -1;

	CLEANUP(freep) char *link = xasprintf("/proc/self/fd/%d", handle);

	if (fstat(handle, &info) == 0 && S_ISREG(info.st_mode))
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return fd;
}

static bool has_build_id(int fd, const char *wanted)
{
	char hex[2 * BUILD_ID_BYTES_MAX + 1] = "";
	const void *bytes;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	for (ssize_t i = 0; i < MIN(size, BUILD_ID_BYTES_MAX); i++)
		snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
	elf_end(elf);
	return hex[0] && strncmp(hex, wanted, sizeof(hex) - 1) == 0;
}

/*
 * On overlayfs and btrfs, stat() gives another device than the kernel reports for a mapping. So
 * this maps the file, and writes "MAJOR:MINOR INODE" as /proc/self/maps has them.
 */
static void read_mapped_inode(int fd, char *text, size_t size)
{
	void *start = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	FILE *maps = start == MAP_FAILED ? NULL : fopen("/proc/self/maps", "re");
	CLEANUP(freep) char *line = NULL;
	unsigned long address, inode;
	unsigned major, minor;

	for (size_t room = 0; maps && getline(&line, &room, maps) > 0;)
		if (sscanf(line, "%lx-%*x %*s %*x %x:%x %lu", &address, &major, &minor, &inode) ==
			    4 &&
		    address == (uintptr_t)start)
			snprintf(text, size, "%u:%u %lu", major, minor, inode);
	if (maps)
		fclose(maps);
	if (start != MAP_FAILED)
		munmap(start, 1);
}

static bool has_inode(int fd, const struct stat *info, json_object *frame)
{
	CLEANUP(freep)
	char *wanted =
		xasprintf("%s %" PRIu64, value_string(frame, "dev"), value_uint64(frame, "inode"));
	char found[64];
	uint32_t generation[2] = { 0 }; /* the request is declared with a long, but writes an int */

	snprintf(found, sizeof(found), "%u:%u %ju", major(info->st_dev), minor(info->st_dev),
		 (uintmax_t)info->st_ino);
	if (strcmp(found, wanted) != 0)
		read_mapped_inode(fd, found, sizeof(found));
	/* Without generations, a reused inode number still shows by its change time. */
	return strcmp(found, wanted) == 0 &&
	       (!value_at(frame, "generation") || ioctl(fd, FS_IOC_GETVERSION, generation) < 0 ||
		generation[0] == value_uint64(frame, "generation"));
}

bool mapped_file_is_unchanged(const struct stat *info, json_object *event, const char *host)
{
	/* Deleting or replacing a file sets its ctime, and leaves the contents that are mapped. */
	struct timespec changed = info->st_nlink ? info->st_ctim : info->st_mtim;
	char own_host[HOST_NAME_MAX + 1] = "";
	uint64_t event_ns;

	gethostname(own_host, sizeof(own_host));
	return (!host[0] || strcmp(host, own_host) == 0) &&
	       clock_parse_rfc3339(value_string(event, "time"), &event_ns) &&
	       changed.tv_sec * NS_PER_S + changed.tv_nsec <= event_ns;
}

/* Frees path. */
static int open_if_proved(char *path, json_object *frame, json_object *event, const char *host)
{
	const char *build_id = value_string(frame, "build_id");
	int fd = open_regular(path);
	struct stat info;

	free(path);
	if (fd < 0)
		return -1;
	if (build_id[0] ? has_build_id(fd, build_id)
			: fstat(fd, &info) == 0 && has_inode(fd, &info, frame) &&
				  mapped_file_is_unchanged(&info, event, host))
		return fd;
	close(fd);
	return -1;
}

/* Tries an absolute path in the root of the process, in that of its parent, and in our own. */
static int open_in_roots(const char *path, json_object *frame, json_object *event, const char *host)
{
	uint64_t pids[] = { value_uint64(event, "pid"), value_uint64(event, "process.ppid") };
	int fd = -1;

	for (size_t i = 0; i < ARRAY_SIZE(pids) && fd < 0; i++)
		if (pids[i])
			fd = open_if_proved(xasprintf("/proc/%" PRIu64 "/root%s", pids[i], path),
					    frame, event, host);
	return fd >= 0 ? fd : open_if_proved(must(strdup(path)), frame, event, host);
}

/* A running process keeps the files that it has mapped, even those that were deleted or replaced.
 */
static int open_in_process(json_object *frame, json_object *event, const char *host)
{
	CLEANUP(freep)
	char *pattern =
		xasprintf("/proc/%" PRIu64 "/{exe,map_files/*}", value_uint64(event, "pid"));
	const char *name = basename(value_string(frame, "file"));
	glob_t links = { 0 };
	int fd = -1;

	glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc && fd < 0; i++) {
		char target[PATH_MAX] = "";

		if (readlink(links.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
		    strstr(target, name))
			fd = open_if_proved(must(strdup(links.gl_pathv[i])), frame, event, host);
	}
	globfree(&links);
	return fd;
}

static int open_by_build_id(json_object *frame, json_object *event, const char *suffix)
{
	const char *id = value_string(frame, "build_id");

	if (strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
		return -1;

	CLEANUP(freep)
	char *path = xasprintf("/usr/lib/debug/.build-id/%.2s/%s%s", id, id + 2, suffix);

	return open_in_roots(path, frame, event, "");
}

int mapped_file_open_debug(json_object *frame, json_object *event)
{
	return open_by_build_id(frame, event, ".debug");
}

int mapped_file_open(json_object *frame, json_object *event, const char *host)
{
	const char *path = value_string(frame, "file");

	if (path[0] != '/' || (!value_at(frame, "build_id") && !value_at(frame, "inode")))
		return -1;

	/* The process comes first: builds that differ only in their symbols can share a build id.
	 */
	int fd = open_in_process(frame, event, host);

	if (fd < 0)
		fd = open_in_roots(path, frame, event, host);
	if (fd < 0)
		fd = open_by_build_id(frame, event, "");
	/* A debug file alone serves if it has kept the program headers, as those of eu-strip do. */
	return fd >= 0 ? fd : mapped_file_open_debug(frame, event);
}

#endif
