#include "process/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/service_manager.h"

/* The kernel's PROC_PID_INIT_INO, PF_EXITING, PF_WQ_WORKER and PF_RANDOMIZE. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define FLAG_EXITING 0x4
#define FLAG_WORKER 0x20
#define FLAG_RANDOMIZE 0x400000

/* Places among the numbers that follow the state in a stat file. */
enum {
	STAT_PARENT = 0,
	STAT_SESSION = 2,
	STAT_FLAGS = 5,
	STAT_THREADS = 16,
	STAT_START_TIME = 18,
	STAT_START_STACK = 24,
	STAT_NUMBERS,
};

#define STAT_MAX_BYTES KIB
#define STATUS_MAX_BYTES MIB /* it lists up to 65,536 groups */
#define PATH_BYTES 64

int procfs_open(void)
{
	CLEANUP(close_fd) int fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char self[16] = "";

	if (fd < 0 || readlinkat(fd, "self", self, sizeof(self) - 1) < 0)
		return -errno;
	return strtol(self, NULL, 10) == getpid() ? take_fd(&fd) : -ESRCH;
}

int procfs_open_file(int proc_fd, int32_t tid, const char *name)
{
	char path[PATH_BYTES];

	snprintf(path, sizeof(path), "%d/%s", tid, name);

	int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

DIR *procfs_open_list(int proc_fd, int32_t pid)
{
	CLEANUP(close_fd)
	int fd = pid ? procfs_open_file(proc_fd, pid, "task")
		     : openat(proc_fd, ".", O_RDONLY | O_CLOEXEC);
	DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (list)
		take_fd(&fd);
	return list;
}

int32_t procfs_next_id(DIR *list)
{
	for (const struct dirent *entry; list && (entry = readdir(list));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			return strtol(entry->d_name, NULL, 10);
	return 0;
}

int procfs_read(int proc_fd, int32_t tid, const char *name, size_t max_bytes, struct text *text)
{
	CLEANUP(close_fd) int fd = procfs_open_file(proc_fd, tid, name);

	if (fd < 0)
		return fd;
	while (max_bytes) {
		size_t size = MIN(max_bytes, MAX(text->length, 4 * KIB));
		char *room = text_reserve(text, size);

		if (!room)
			return -ENOMEM;

		ssize_t count = read(fd, room, size);

		if (count <= 0)
			return count < 0 ? -errno : 0;
		text_commit(text, room + count);
		max_bytes -= count;
	}
	return 0;
}

/* /proc appends a worker's latest job to its comm: kworker/0:1-events. */
static size_t worker_comm_length(const char *name, size_t length)
{
	const char *colon = memchr(name, ':', length);

	return colon ? MIN(length, colon - name + strcspn(colon, "+-")) : length;
}

/*
 * A child shares its parent's session unless it leads one. So a parent in another session has only
 * adopted it.
 */
static bool is_adopted(int32_t pid, int32_t parent_pid, int32_t session)
{
	pid_t parent_session = parent_pid > 0 && session != pid ? getsid(parent_pid) : -1;

	return parent_session >= 0 && parent_session != session;
}

int procfs_read_stat(int proc_fd, struct task_stat *stat)
{
	CLEANUP(text_clear) struct text text = { 0 };
	long long numbers[STAT_NUMBERS];
	char path[32];

	/* The process's own stat file would add up all its threads. */
	snprintf(path, sizeof(path), "task/%d/stat", stat->tid);

	int r = procfs_read(proc_fd, stat->pid, path, STAT_MAX_BYTES, &text);
	if (r < 0 || !text.data)
		return r < 0 ? r : -EBADMSG;

	/* "PID (COMM) STATE NUMBER...", where COMM may hold anything. */
	char *name = strchr(text.data, '('), *name_end = strrchr(text.data, ')');

	if (!name || !name_end || name_end < name || strlen(name_end) < 4)
		return -EBADMSG;
	name++;

	char *at = name_end + 3;
	size_t length = name_end - name;

	for (size_t i = 0; i < STAT_NUMBERS; i++)
		numbers[i] = strtoll(at, &at, 10);
	if (numbers[STAT_FLAGS] & FLAG_WORKER)
		length = worker_comm_length(name, length);
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)length, name);
	stat->parent_pid = numbers[STAT_PARENT];
	if (is_adopted(stat->pid, stat->parent_pid, numbers[STAT_SESSION]))
		stat->parent_pid = -1;
	stat->exited = numbers[STAT_FLAGS] & FLAG_EXITING;
	stat->threads = numbers[STAT_THREADS];
	stat->start_ticks = numbers[STAT_START_TIME];
	stat->stack_start = numbers[STAT_FLAGS] & FLAG_RANDOMIZE ? numbers[STAT_START_STACK] : 0;
	return 0;
}

/* Reads the first two numbers of the line that key starts, and returns how many there are. */
static size_t scan_line(const char *status, const char *key, unsigned long numbers[2])
{
	const char *at = strstr(status, key);
	size_t count = 0;

	for (at = at ? at + strlen(key) : ""; count < 2 && *at == '\t'; count++) {
		char *end;

		numbers[count] = strtoul(at, &end, 10);
		at = end;
	}
	return count;
}

int procfs_read_status(int proc_fd, int32_t tid, struct procfs_status *ret)
{
	CLEANUP(text_clear) struct text text = { 0 };
	unsigned long pid[2], parent[2], uid[2], gid[2];

	int r = procfs_read(proc_fd, tid, "status", STATUS_MAX_BYTES, &text);
	if (r < 0)
		return r;
	/* The kernel escapes a newline in the name, so no task can forge a line. */
	if (!text.data || !scan_line(text.data, "\nTgid:", pid) ||
	    !scan_line(text.data, "\nPPid:", parent) || scan_line(text.data, "\nUid:", uid) < 2 ||
	    !scan_line(text.data, "\nGid:", gid))
		return -EBADMSG;
	*ret = (struct procfs_status){
		.pid = pid[0],
		.parent_pid = parent[0],
		.ids = { .uid = uid[0], .gid = gid[0], .euid = uid[1] },
	};
	return 0;
}

static int read_space(int proc_fd, int32_t tid, const char *kind, uint64_t *ret)
{
	char path[PATH_BYTES];
	struct stat space;

	*ret = 0;
	snprintf(path, sizeof(path), "%d/ns/%s", tid, kind);
	if (fstatat(proc_fd, path, &space, 0) == 0) {
		*ret = space.st_ino;
		return 0;
	}
	/* A kernel without namespaces of this kind has no such file for anyone. */
	snprintf(path, sizeof(path), "self/ns/%s", kind);
	return faccessat(proc_fd, path, F_OK, 0) < 0 && errno == ENOENT ? 0 : -ESRCH;
}

int procfs_read_namespaces(int proc_fd, int32_t tid, struct namespaces *ret)
{
	return read_space(proc_fd, tid, "user", &ret->users)
		       ?: read_space(proc_fd, tid, "pid", &ret->pids)
 ?: read_space(proc_fd, tid, "mnt", &ret->mounts);
}

int procfs_read_link(int proc_fd, int32_t tid, const char *name, struct text *text)
{
	char path[PATH_BYTES], target[PATH_MAX];

	snprintf(path, sizeof(path), "%d/%s", tid, name);

	ssize_t length = readlinkat(proc_fd, path, target, sizeof(target));

	if (length < 0)
		return -errno;
	text_append(text, target, length);
	return text->failed ? -ENOMEM : 0;
}

const char *procfs_host_etc(void)
{
	return is_in_container() && access("/proc/1/root/etc", F_OK) == 0 ? "/proc/1/root/etc"
									  : "/etc";
}

/* No link is followed in the task's files, since an absolute one would lead to the daemon's. */
int procfs_sees_passwd(int proc_fd, int32_t tid)
{
	CLEANUP(close_fd) int root_fd = procfs_open_file(proc_fd, tid, "root");
	struct stat own, its;

	if (root_fd < 0)
		return root_fd;

	CLEANUP(close_fd)
	int etc_fd = openat(root_fd, "etc", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	CLEANUP(close_fd) int host_fd = open(procfs_host_etc(), O_PATH | O_DIRECTORY | O_CLOEXEC);

	return host_fd >= 0 && etc_fd >= 0 &&
	       fstatat(etc_fd, "passwd", &its, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstatat(host_fd, "passwd", &own, AT_SYMLINK_NOFOLLOW) == 0 &&
	       own.st_dev == its.st_dev && own.st_ino == its.st_ino;
}

/* Reading this file takes the lock that an exec holds across both steps. */
void procfs_await_exec(int proc_fd, int32_t tid)
{
	CLEANUP(text_clear) struct text text = { 0 };

	procfs_read(proc_fd, tid, "personality", 1, &text);
}

bool procfs_pid_exists(int32_t pid)
{
	return getpgid(pid) >= 0 || errno != ESRCH;
}

bool procfs_has_global_pids(int proc_fd)
{
	uint64_t space;

	return read_space(proc_fd, getpid(), "pid", &space) == 0 &&
	       (!space || space == INITIAL_PID_NAMESPACE);
}
