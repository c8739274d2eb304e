#include "ctl/symbols/mapped_file.h"

#include <fcntl.h>
#include <limits.h>

static const char *symbol_directory;

void mapped_file_set_directory(const char *directory)
{
	symbol_directory = directory;
}

bool mapped_file_is_local(const char *host)
{
	static char own_host[HOST_NAME_MAX + 1];

	if (!own_host[0])
		gethostname(own_host, sizeof(own_host));
	return !host[0] || strcmp(host, own_host) == 0;
}

int mapped_file_open_regular(const char *path, int flags)
{
	int handle = open(path, O_PATH | O_CLOEXEC | flags), fd = -1;
	struct stat info;

	if (handle < 0)
		return -1;

	CLEANUP(freep) char *link = xasprintf("/proc/self/fd/%d", handle);

	if (fstat(handle, &info) == 0 && S_ISREG(info.st_mode))
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return fd;
}

#ifdef HAVE_DW

#include <elf.h>
#include <elfutils/libdwelf.h>
#include <glob.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#ifdef HAVE_ZLIB
#include <zlib.h>
#endif

#include "ctl/base/library.h"

/* The kernel reports at most this much of a build id. */
#define BUILD_ID_BYTES_MAX 20
#define DEBUG_DIRECTORY "/usr/lib/debug"

/* What a file says of itself. Each is empty where it does not. */
struct elf_identity {
	char build_id[2 * BUILD_ID_BYTES_MAX + 1];
	char debug_link[NAME_MAX + 1];
	GElf_Word debug_crc;
};

static struct elf_identity read_identity(int fd)
{
	struct elf_identity identity = { 0 };
	const void *bytes;

	LIBDW(elf_version)(EV_CURRENT);

	Elf *elf = LIBDW(elf_begin)(fd, ELF_C_READ, NULL);
	ssize_t size = LIBDW(dwelf_elf_gnu_build_id)(elf, &bytes);
	const char *link = elf ? LIBDW(dwelf_elf_gnu_debuglink)(elf, &identity.debug_crc) : NULL;

	for (ssize_t i = 0; i < MIN(size, BUILD_ID_BYTES_MAX); i++)
		snprintf(identity.build_id + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
	if (link && !strchr(link, '/'))
		snprintf(identity.debug_link, sizeof(identity.debug_link), "%s", link);
	LIBDW(elf_end)(elf);
	return identity;
}

static bool has_build_id(int fd, const char *wanted)
{
	struct elf_identity found = read_identity(fd);

	return found.build_id[0] &&
	       strncmp(found.build_id, wanted, sizeof(found.build_id) - 1) == 0;
}

static bool has_crc(int fd, GElf_Word wanted)
{
#ifdef HAVE_ZLIB
	unsigned char piece[64 * 1024];
	uLong crc = 0;

	for (ssize_t size; (size = read(fd, piece, sizeof(piece))) > 0;)
		crc = crc32(crc, piece, size);
	return crc == wanted;
#else
	return false;
#endif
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
	uint64_t event_ns;

	return mapped_file_is_local(host) &&
	       clock_parse_rfc3339(value_string(event, "time"), &event_ns) &&
	       changed.tv_sec * NS_PER_S + changed.tv_nsec <= event_ns;
}

/* The proof is the build id; or else the CRC, if `linked` is set; or else the frame's inode. */
struct search {
	json_object *frame, *event;
	const char *host, *build_id;
	const struct elf_identity *linked; /* the file whose debug file is sought */
};

static bool is_proved(const struct search *search, int fd)
{
	struct stat info;

	if (search->build_id[0])
		return has_build_id(fd, search->build_id);
	if (search->linked)
		return has_crc(fd, search->linked->debug_crc);
	return fstat(fd, &info) == 0 && has_inode(fd, &info, search->frame) &&
	       mapped_file_is_unchanged(&info, search->event, search->host);
}

/* Frees path. */
static int open_if_proved(const struct search *search, char *path)
{
	int fd = mapped_file_open_regular(path, 0);

	free(path);
	if (fd < 0 || is_proved(search, fd))
		return fd;
	close(fd);
	return -1;
}

/*
 * Tries an absolute path in the root of the process, in that of its parent, and in our own. Frees
 * path.
 */
static int open_in_roots(const struct search *search, char *path)
{
	uint64_t pids[] = { value_uint64(search->event, "pid"),
			    value_uint64(search->event, "process.ppid") };
	int fd = -1;

	for (size_t i = 0; i < ARRAY_SIZE(pids) && fd < 0; i++)
		if (pids[i])
			fd = open_if_proved(search,
					    xasprintf("/proc/%" PRIu64 "/root%s", pids[i], path));
	if (fd < 0)
		return open_if_proved(search, path);
	free(path);
	return fd;
}

/* A running process keeps the files that it has mapped, even those that were deleted or replaced.
 */
static int open_in_process(const struct search *search)
{
	CLEANUP(freep)
	char *pattern = xasprintf("/proc/%" PRIu64 "/{exe,map_files/*}",
				  value_uint64(search->event, "pid"));
	const char *name = basename(value_string(search->frame, "file"));
	glob_t links = { 0 };
	int fd = -1;

	glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc && fd < 0; i++) {
		char target[PATH_MAX] = "";

		if (readlink(links.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
		    strstr(target, name))
			fd = open_if_proved(search, must(strdup(links.gl_pathv[i])));
	}
	globfree(&links);
	return fd;
}

/* suffix is that of a .build-id tree, and cached the name in a cache of debuginfod. */
static int open_by_build_id(const struct search *search, const char *suffix, const char *cached)
{
	const char *id = search->build_id;
	int fd = -1;

	if (strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
		return -1;

	CLEANUP(freep) char *path = xasprintf("/.build-id/%.2s/%s%s", id, id + 2, suffix);

	if (symbol_directory)
		fd = open_if_proved(search, xasprintf("%s%s", symbol_directory, path));
	if (symbol_directory && fd < 0)
		fd = open_if_proved(search, xasprintf("%s/%s/%s", symbol_directory, id, cached));
	return fd >= 0 ? fd : open_in_roots(search, xasprintf(DEBUG_DIRECTORY "%s", path));
}

/* The directory may hold the files themselves, or be a copy of a root. */
static int open_in_directory(const struct search *search, const char *path)
{
	if (!symbol_directory)
		return -1;

	int fd = open_if_proved(search, xasprintf("%s/%s", symbol_directory, basename(path)));

	return fd >= 0 ? fd : open_if_proved(search, xasprintf("%s/%s", symbol_directory, path));
}

int mapped_file_open_debug(int fd, json_object *frame, json_object *event)
{
	struct elf_identity identity = read_identity(fd);
	const struct search search = { frame, event, "", identity.build_id, &identity };
	const char *file = value_string(frame, "file"), *link = identity.debug_link;
	int length = (int)(basename(file) - file),
	    debug_fd = open_by_build_id(&search, ".debug", "debuginfo");

	if (debug_fd >= 0 || !link[0])
		return debug_fd;

	/* These are the places in which gdb looks for the file that .gnu_debuglink names. */
	CLEANUP(freep) char *beside = xasprintf("%.*s%s", length, file, link);

	debug_fd = open_in_directory(&search, beside);
	if (debug_fd < 0)
		debug_fd = open_in_roots(&search, xasprintf("%.*s.debug/%s", length, file, link));
	if (debug_fd < 0)
		debug_fd = open_in_roots(&search, xasprintf(DEBUG_DIRECTORY "%s", beside));
	return debug_fd < 0 && file[0] == '/' ? open_in_roots(&search, must(strdup(beside)))
					      : debug_fd;
}

/* This program's own vDSO serves if the kernel is the same. */
static int open_vdso(const struct search *search)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd = vdso && vdso->e_ident[EI_CLASS] == ELFCLASS64 ? memfd_create("vdso", MFD_CLOEXEC)
							       : -1;

	if (fd < 0 || (write(fd, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr)) > 0 &&
		       has_build_id(fd, search->build_id)))
		return fd;
	close(fd);
	return -1;
}

int mapped_file_open(json_object *frame, json_object *event, const char *host)
{
	const struct search search = { frame, event, host,
				       .build_id = value_string(frame, "build_id") };
	const char *path = value_string(frame, "file");

	if (!search.build_id[0] && !value_at(frame, "inode"))
		return -1;

	int fd =
		strcmp(path, "[vdso]") == 0 ? open_vdso(&search) : open_in_directory(&search, path);

	/* Builds that differ only in their symbols can share a build id, so the process is next. */
	if (fd < 0 && path[0] == '/')
		fd = open_in_process(&search);
	if (fd < 0 && path[0] == '/')
		fd = open_in_roots(&search, must(strdup(path)));
	if (fd < 0)
		fd = open_by_build_id(&search, "", "executable");
	if (fd < 0)
		fd = open_by_build_id(&search, ".debug", "debuginfo");
	return fd;
}

#endif
