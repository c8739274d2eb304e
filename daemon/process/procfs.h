/*
 * Reads one task's files in a /proc directory. Every read may block for long, and tells how things
 * are now: whether that was so at an earlier moment is for the caller to judge.
 */
#pragma once

#include "base/text.h"
#include "process/ids.h"
#include "process/tasks.h"

/* Opens /proc, unless it shows another pid namespace than this process's. */
int procfs_open(void);

/* Whether this process's pids are the kernel's own, which tracepoints hold in their fields. */
bool procfs_has_global_pids(int proc_fd);

/* Fills the rest of a sighting whose pid and tid are set. */
int procfs_read_stat(int proc_fd, struct task_stat *stat, long *ret_threads);

struct procfs_status {
	int32_t pid, parent_pid;
	struct ids ids;
};

int procfs_read_status(int proc_fd, int32_t tid, struct procfs_status *ret);

int procfs_read_namespaces(int proc_fd, int32_t tid, struct namespaces *ret);

/* Returns a descriptor. */
int procfs_open_file(int proc_fd, int32_t tid, const char *name);

/* Appends the file's first max_bytes, or all of a shorter one. */
int procfs_read(int proc_fd, int32_t tid, const char *name, size_t max_bytes, struct text *text);

/* Appends the executable's path. */
int procfs_read_exe(int proc_fd, int32_t tid, struct text *text);

/*
 * An exec replaces what /proc shows a little before it writes its record. This returns once any
 * exec that has done the first has also done the second.
 */
void procfs_await_exec(int proc_fd, int32_t tid);

/* Whether there is anything to read, if only of a zombie. This alone never blocks. */
bool procfs_pid_exists(int32_t pid);
