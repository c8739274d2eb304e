#include "process/proc_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "process/procfs.h"

DEFINE_CLEANUP(DIR *, closedir);

static void append(struct proc_scan *scan, const struct task_stat *stat)
{
	if (scan->count == scan->capacity) {
		size_t capacity = MAX(2 * scan->capacity, 4);
		struct task_stat *grown = NULL;

		if (capacity <= TASKS_MAX)
			grown = reallocarray(scan->stats, capacity, sizeof(*grown));
		if (!grown)
			return;
		scan->stats = grown;
		scan->capacity = capacity;
	}
	scan->stats[scan->count++] = *stat;
}

/* Returns how many threads the process has, or 0. */
static long take(struct proc_scan *scan, int proc_fd, int32_t pid, int32_t tid)
{
	struct task_stat stat = { .pid = pid, .tid = tid };
	long threads;

	if (procfs_read_stat(proc_fd, &stat, &threads) < 0)
		return 0;
	append(scan, &stat);
	return threads;
}

static DIR *open_listing(int proc_fd, const char *path)
{
	CLEANUP(close_fd) int fd = openat(proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		take_fd(&fd);
	return listing;
}

/* Returns 0 at the end. */
static int32_t next_number(DIR *listing)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			return strtol(entry->d_name, NULL, 10);
	return 0;
}

static void take_other_threads(struct proc_scan *scan, int proc_fd, int32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "%d/task", pid);
	CLEANUP(closedirp) DIR *listing = open_listing(proc_fd, path);

	for (int32_t tid; (tid = next_number(listing));)
		if (tid != pid)
			take(scan, proc_fd, pid, tid);
}

static int compare_tids(const void *a, const void *b)
{
	int32_t x = ((const struct task_stat *)a)->tid;
	int32_t y = ((const struct task_stat *)b)->tid;

	return (x > y) - (x < y);
}

static void sort(struct proc_scan *scan)
{
	if (scan->count)
		qsort(scan->stats, scan->count, sizeof(*scan->stats), compare_tids);
}

void proc_scan_take_all(struct proc_scan *scan, int proc_fd)
{
	CLEANUP(closedirp) DIR *listing = open_listing(proc_fd, ".");

	for (int32_t pid; (pid = next_number(listing));)
		if (take(scan, proc_fd, pid, pid) > 1)
			take_other_threads(scan, proc_fd, pid);
	sort(scan);
}

void proc_scan_take_one(struct proc_scan *scan, int proc_fd, int32_t tid)
{
	struct procfs_status status;

	if (procfs_read_status(proc_fd, tid, &status) < 0)
		return;
	take(scan, proc_fd, status.pid, tid);
	if (status.pid != tid)
		take(scan, proc_fd, status.pid, status.pid);
	take(scan, proc_fd, status.parent_pid, status.parent_pid);
	sort(scan);
}

struct task_stat *proc_scan_find(const struct proc_scan *scan, int32_t tid)
{
	if (!scan->count)
		return NULL;
	return bsearch(&(struct task_stat){ .tid = tid }, scan->stats, scan->count,
		       sizeof(*scan->stats), compare_tids);
}

void proc_scan_clear(struct proc_scan *scan)
{
	free(scan->stats);
	*scan = (struct proc_scan){ 0 };
}
