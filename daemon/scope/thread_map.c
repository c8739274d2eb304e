#include "scope/thread_map.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "process/procfs.h"

static int read_born_ticks(int proc_fd, pid_t pid, uint64_t *ret)
{
	struct task_stat stat = { .pid = pid, .tid = pid };
	int r = procfs_read_stat(proc_fd, &stat);

	*ret = stat.start_ticks;
	return r == -ENOENT || r == -EBADMSG ? -ESRCH : r;
}

static int explain(int code, pid_t pid, struct error *err)
{
	if (code == -ESRCH)
		return error_set(err, code, "there is no process %d", pid);
	if (code == -E2BIG)
		return error_set(
			err, code,
			"process %d has more than the limit of %d threads; use cgroup or unit", pid,
			THREAD_MAP_MAX);
	return error_set(err, code, "cannot list the threads of process %d in /proc: %m", pid);
}

static int open_proc(struct error *err)
{
	int fd = procfs_open();

	if (fd == -ESRCH || fd == -ENOENT)
		return error_set(
			err, ENOTSUP,
			"/proc does not show the daemon's pid namespace; mount a proc file "
			"system of its own there");
	return fd < 0 ? error_set(err, fd, "cannot open /proc: %m") : fd;
}

int thread_map_find_root(pid_t pid, struct root_process *ret, struct error *err)
{
	CLEANUP(close_fd) int proc_fd = open_proc(err);

	if (proc_fd < 0)
		return proc_fd;
	if (pid == getpid())
		return error_set(err, EINVAL, "%d is the daemon, which never traces itself", pid);

	int r = read_born_ticks(proc_fd, pid, &ret->born_ticks);
	if (r < 0)
		return explain(r, pid, err);
	ret->pid = pid;
	ret->since_ticks = clock_read_ns(CLOCK_BOOTTIME) / (NS_PER_S / sysconf(_SC_CLK_TCK));
	return 0;
}

static int add_threads(int proc_fd, pid_t pid, struct thread_map *threads)
{
	CLEANUP(closedirp) DIR *list = procfs_open_list(proc_fd, pid);

	if (!list)
		return errno == ENOENT ? 0 : -errno;
	for (pid_t tid; (tid = procfs_next_id(list));) {
		if (threads->count == THREAD_MAP_MAX)
			return -E2BIG;
		threads->tids[threads->count++] = tid;
	}
	return 0;
}

static int add_children(int proc_fd, pid_t tid, uint64_t since_ticks, struct thread_map *threads)
{
	CLEANUP(freep) char *text = NULL;
	uint64_t born_ticks = 0;
	char path[64];
	int r = 0;

	snprintf(path, sizeof(path), "%d/task/%d/children", tid, tid);
	if (file_read(proc_fd, path, MIB, &text, NULL) < 0)
		return 0;

	char *at = text;

	for (pid_t child; r == 0 && (child = (pid_t)strtol(at, &at, 10)) > 0;)
		if (child != getpid() && read_born_ticks(proc_fd, child, &born_ticks) == 0 &&
		    born_ticks >= since_ticks)
			r = add_threads(proc_fd, child, threads);
	return r;
}

static int compare_tids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

int thread_map_read(const struct root_process *root, bool descendants, struct thread_map *ret,
		    struct error *err)
{
	CLEANUP(close_fd) int proc_fd = open_proc(err);
	uint64_t born_ticks = 0;

	if (proc_fd < 0)
		return proc_fd;
	ret->count = 0;

	int r = read_born_ticks(proc_fd, root->pid, &born_ticks);
	if (r == 0 && born_ticks == root->born_ticks)
		r = add_threads(proc_fd, root->pid, ret);
	for (size_t i = 0; descendants && i < ret->count && r == 0; i++)
		r = add_children(proc_fd, ret->tids[i], root->since_ticks, ret);
	if (r < 0 || !ret->count)
		return explain(r ?: -ESRCH, root->pid, err);
	qsort(ret->tids, ret->count, sizeof(pid_t), compare_tids);
	return 0;
}

bool thread_map_includes(const struct thread_map *threads, const struct thread_map *part)
{
	for (size_t i = 0; i < part->count; i++)
		if (!bsearch(&part->tids[i], threads->tids, threads->count, sizeof(pid_t),
			     compare_tids))
			return false;
	return true;
}
