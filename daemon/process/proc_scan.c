#include "process/proc_scan.h"

#include "process/procfs.h"

static bool has_room(const struct text *found)
{
	return found->length < TASKS_MAX * sizeof(struct task_stat);
}

/* Returns how many threads the process has, or 0. */
static unsigned add(int proc_fd, int32_t pid, int32_t tid, struct text *found)
{
	struct task_stat stat = { .pid = pid, .tid = tid };

	if (has_room(found) && procfs_read_stat(proc_fd, &stat) == 0)
		text_append(found, &stat, sizeof(stat));
	return stat.threads;
}

void proc_scan_all(int proc_fd, struct text *found)
{
	CLEANUP(closedirp) DIR *processes = procfs_open_list(proc_fd, 0);

	for (int32_t pid; has_room(found) && (pid = procfs_next_id(processes));) {
		CLEANUP(closedirp)
		DIR *threads =
			add(proc_fd, pid, pid, found) > 1 ? procfs_open_list(proc_fd, pid) : NULL;

		for (int32_t tid; has_room(found) && (tid = procfs_next_id(threads));)
			if (tid != pid)
				add(proc_fd, pid, tid, found);
	}
}

void proc_scan_one(int proc_fd, int32_t tid, struct text *found)
{
	struct procfs_status status;

	if (procfs_read_status(proc_fd, tid, &status) < 0)
		return;
	add(proc_fd, status.parent_pid, status.parent_pid, found);
	add(proc_fd, status.pid, status.pid, found);
	if (status.pid != tid)
		add(proc_fd, status.pid, tid, found);
}
