/* Lists threads from a /proc directory. Every call blocks. */
#pragma once

#include "process/tasks.h"

/* All zeros is the empty census. */
struct census {
	struct task_sighting *sightings; /* by tid */
	size_t count, capacity;
};

/* Each leaves out the tasks that it cannot read, and those past TASKS_MAX. */
void census_take_all(struct census *census, int proc_fd);
/* The thread, its process's first thread, and that process's parent. */
void census_take_one(struct census *census, int proc_fd, int32_t tid);

struct task_sighting *census_find(const struct census *census, int32_t tid);
void census_clear(struct census *census);
