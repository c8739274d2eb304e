/* Lists threads from a /proc directory. Every call blocks. */
#pragma once

#include "process/tasks.h"

/* All zeros is the empty census. */
struct proc_scan {
	struct task_stat *stats; /* by tid */
	size_t count, capacity;
};

/* Each leaves out the tasks that it cannot read, and those past TASKS_MAX. */
void proc_scan_take_all(struct proc_scan *scan, int proc_fd);
/* The thread, its process's first thread, and that process's parent. */
void proc_scan_take_one(struct proc_scan *scan, int proc_fd, int32_t tid);

struct task_stat *proc_scan_find(const struct proc_scan *scan, int32_t tid);
void proc_scan_clear(struct proc_scan *scan);
