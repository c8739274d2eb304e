/*
 * Reads one task's files in a /proc directory. Every read may block for long, and tells how things
 * are now: whether that was so at an earlier moment is for the caller to judge.
 */
#pragma once

#include "base/text.h"
#include "process/proc_attrs.h"
#include "process/tasks.h"

/* Opens /proc, unless it shows another pid namespace than this process's. */
int procfs_open(void);

/* Whether this process's pids are the kernel's own, which tracepoints hold in their fields. */
bool procfs_has_global_pids(int proc_fd);

/* Fills the rest of a stat whose pid and tid are set. A parent that has only adopted it is -1. */
int procfs_read_stat(int proc_fd, struct task_stat *stat);

struct procfs_status {
	int32_t pid, parent_pid;
	struct ids ids;
};

int procfs_read_status(int proc_fd, int32_t tid, struct procfs_status *ret);

int procfs_read_namespaces(int proc_fd, int32_t tid, struct namespaces *ret);

/* Opens the list of a process's threads or, for pid 0, of all processes. Returns NULL with errno.
 */
DIR *procfs_open_list(int proc_fd, int32_t pid);

/* The next id in such a list, which may be NULL; or 0 at its end. */
int32_t procfs_next_id(DIR *list);

/* Returns a descriptor. */
int procfs_open_file(int proc_fd, int32_t tid, const char *name);

/* Appends the file's first max_bytes, or all of a shorter one. */
int procfs_read(int proc_fd, int32_t tid, const char *name, size_t max_bytes, struct text *text);

/* Appends the target of a link, such as exe. */
int procfs_read_link(int proc_fd, int32_t tid, const char *name, struct text *text);

/* The path of the host's /etc, which in a container is that of process 1. */
const char *procfs_host_etc(void);

/* Returns 1 if the task's /etc/passwd is the same file as the host's, and otherwise 0. */
int procfs_sees_passwd(int proc_fd, int32_t tid);

/*
 * An exec replaces what /proc shows a little before it writes its record. This returns once any
 * exec that has done the first has also done the second.
 */
void procfs_await_exec(int proc_fd, int32_t tid);

/* Whether there is anything to read, if only of a zombie. This alone never blocks. */
bool procfs_pid_exists(int32_t pid);
