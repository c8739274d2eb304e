/* Lists threads from /proc. Every call blocks, and appends a struct task_stat for each to found. */
#pragma once

#include "base/text.h"
#include "process/tasks.h"

/* It leaves out the tasks that it cannot read, and those past TASKS_MAX. */
void proc_scan_all(int proc_fd, struct text *found);

/* The thread, its process's first thread, and that process's parent. */
void proc_scan_one(int proc_fd, int32_t tid, struct text *found);
