#include "source/probe_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "source/tracefs.h"

#define TOKEN_MASK ((UINT64_C(1) << 48) - 1)

static const struct {
	const char *name, *probes, *option;
} kinds[PROBE_TYPE_COUNT] = {
	[PROBE_KERNEL] = { "kprobe_events", "kprobes", "CONFIG_KPROBE_EVENTS" },
	[PROBE_USER] = { "uprobe_events", "uprobes", "CONFIG_UPROBE_EVENTS" },
};

static struct flock64 lock_on(uint64_t token, short type)
{
	return (struct flock64){ .l_type = type, .l_start = (off64_t)token, .l_len = 1 };
}

/* O_TRUNC would delete every tool's probes. */
static int open_locked(int tracefs_fd, const char *name, uint64_t token)
{
	CLEANUP(close_fd) int fd = openat(tracefs_fd, name, O_RDWR | O_APPEND | O_CLOEXEC);
	struct flock64 lock = lock_on(token, F_RDLCK);

	return fd < 0 || fcntl64(fd, F_OFD_SETLK, &lock) < 0 ? -errno : take_fd(&fd);
}

void probe_files_open(struct probe_files *files, int tracefs_fd)
{
	/* The clock serves while the kernel has no entropy yet. */
	if (getrandom(&files->token, sizeof(files->token), GRND_NONBLOCK) < 0)
		files->token = clock_mono_ns();
	files->token &= TOKEN_MASK;
	snprintf(files->group, sizeof(files->group), TRACEFS_OWN_GROUP "%d_%012" PRIx64, getpid(),
		 files->token);
	for (size_t i = 0; i < PROBE_TYPE_COUNT; i++)
		files->fds[i] = open_locked(tracefs_fd, kinds[i].name, files->token);
}

void probe_files_close(struct probe_files *files)
{
	for (size_t i = 0; i < PROBE_TYPE_COUNT; i++)
		close_fd(&files->fds[i]);
}

int probe_files_check(const struct probe_files *files, enum probe_type type, struct error *err)
{
	int r = files->fds[type];

	if (r == -ENOENT)
		return error_set(err, ENOTSUP, "this kernel has no %s; it needs %s",
				 kinds[type].probes, kinds[type].option);
	if (r >= 0)
		return 0;
	error_set(err, r, "cannot write %s in tracefs: %m; %s", kinds[type].name,
		  r == -EROFS   ? "mount tracefs read-write, or name the file in ReadWritePaths="
		  : r == -EPERM ? "kernel lockdown or a security module forbids it"
				: "start the daemon as root, or with CAP_DAC_OVERRIDE");
	return -EACCES;
}

int probe_file_write(int fd, const char *line)
{
	return write(fd, line, strlen(line)) < 0 ? -errno : 0;
}

int probe_file_remove(int fd, const char *group, const char *event)
{
	char line[160];

	snprintf(line, sizeof(line), "-:%s/%s\n", group, event);

	int r = probe_file_write(fd, line);

	return r == -ENOENT ? 0 : r;
}

static bool is_stale(int fd, const char *group)
{
	struct flock64 lock;

	if (fnmatch(TRACEFS_OWN_GROUP "+([0-9])_+([0-9a-f])", group, FNM_EXTMATCH) != 0)
		return false;
	lock = lock_on(strtoull(strrchr(group, '_') + 1, NULL, 16), F_WRLCK);
	return fcntl64(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

/* A removal shifts the lines that follow, so all are read first. */
static unsigned remove_stale(int fd, const char *own_group)
{
	CLEANUP(text_clear) struct text lines = { 0 };
	char chunk[4096], group[64], event[64], *next;
	unsigned busy = 0;

	for (ssize_t size;
	     (size = pread(fd, chunk, sizeof(chunk), (off_t)lines.length)) > 0 && !lines.failed;)
		text_append(&lines, chunk, size);
	next = lines.data;
	for (const char *line; (line = strsep(&next, "\n"));)
		if (sscanf(line, "%*[^:]:%63[^/]/%63s", group, event) == 2 &&
		    strcmp(group, own_group) != 0 && is_stale(fd, group))
			busy += probe_file_remove(fd, group, event) == -EBUSY;
	return busy;
}

unsigned probe_files_remove_stale(const struct probe_files *files)
{
	unsigned busy = 0;

	for (size_t i = 0; i < PROBE_TYPE_COUNT; i++)
		busy += files->fds[i] < 0 ? 0 : remove_stale(files->fds[i], files->group);
	return busy;
}
