/* Learns from /proc about the tasks whose records the daemon has not seen. */
#include "base/loop.h"
#include "process/proc_query.h"
#include "process/proc_scan.h"
#include "process/procfs.h"

/* While records keep being lost, scans of all tasks take at most a quarter of a thread's time. */
#define SCAN_GAP_NS (250 * NS_PER_MS)
#define SCAN_SHARE 4
#define SCAN_TASK_AGAIN_NS NS_PER_S
/* A preload keeps only this many jobs in the queue, so that other scans need not wait for it. */
#define PRELOAD_JOBS_MAX 16

struct scan {
	struct proc_job job;
	struct tracker *tracker;
	int32_t tid; /* or 0, for all tasks */
	uint64_t began_ns, cpu_ns;
	struct text found;
};

static void run_scan(struct job *job)
{
	struct scan *scan = CONTAINER_OF(job, struct scan, job.job);

	uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	scan->began_ns = clock_mono_ns();
	if (scan->tid)
		proc_scan_one(scan->tracker->proc_fd, scan->tid, &scan->found);
	else
		proc_scan_all(scan->tracker->proc_fd, &scan->found);
	scan->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void on_scanned(struct proc_job *job)
{
	CLEANUP(freep) struct scan *scan = CONTAINER_OF(job, struct scan, job);
	const struct task_stat *stats = (const void *)scan->found.data;
	size_t count = scan->found.length / sizeof(*stats);
	struct tracker *tracker = scan->tracker;
	struct tasks *tasks = &tracker->cache.tasks;
	bool is_too_early = scan->began_ns < tasks->complete_since_ns;

	for (size_t i = 0; i < count; i++)
		tasks_learn(tasks, &stats[i], scan->began_ns);
	for (size_t i = 0; i < count; i++)
		tasks_link_parent(tasks, stats[i].tid, scan->began_ns);
	tasks_end_batch(tasks, !scan->tid, scan->began_ns);
	text_clear(&scan->found);

	struct task *task = tasks_find(tasks, scan->tid);

	if (task) {
		task->comm.is_awaited = false;
		task->comm.retry_ns = clock_mono_ns() + SCAN_TASK_AGAIN_NS;
	}
	if (!scan->tid) {
		tracker->is_scanning = false;
		tracker->scan_took_ns = scan->cpu_ns;
		/* Each CPU reports its part of a loss, so a first scan that came too early is free.
		 */
		if (is_too_early && !tracker->scan_was_too_early)
			tracker->scan_ns = 0;
		tracker->scan_was_too_early = is_too_early;
	}
	if (scan->tid)
		tracker_continue_preload(tracker);
	else if (is_too_early)
		tracker_scan_all(tracker);
	else
		tracker_preload(tracker, 0);
}

static bool submit(struct tracker *tracker, int32_t tid)
{
	struct scan *scan = calloc(1, sizeof(*scan));

	if (!scan)
		return false;
	scan->tracker = tracker;
	scan->tid = tid;
	proc_queue_submit(tracker->scans, &scan->job, run_scan, on_scanned);
	return true;
}

/* A scan that is under way finds out by itself that it began too early, and is made again. */
void tracker_scan_all(struct tracker *tracker)
{
	uint64_t now_ns = clock_mono_ns();
	uint64_t due_ns = tracker->scan_ns + MAX(SCAN_GAP_NS, SCAN_SHARE * tracker->scan_took_ns);

	if (tracker->is_scanning)
		return;
	if (now_ns < due_ns) {
		loop_timer_set(tracker->scan_timer, due_ns - now_ns);
		return;
	}
	evtimer_del(tracker->scan_timer);
	tracker->scan_ns = now_ns;
	tracker->is_scanning = submit(tracker, 0);
	tracker_scan_cgroups(tracker);
	tracker_scan_code(tracker);
}

void tracker_scan_task(struct tracker *tracker, struct task *task)
{
	task->comm.is_awaited = submit(tracker, task->tid);
}

void tracker_continue_preload(struct tracker *tracker)
{
	struct proc_query query = { tracker, tracker->scans, .time_ns = clock_mono_ns() };
	struct text *pids = &tracker->preload_pids;
	void *values[PROC_ATTR_COUNT];

	while (pids->length && !tracker->is_scanning && tracker->scans->jobs < PRELOAD_JOBS_MAX) {
		int32_t pid;

		pids->length -= sizeof(pid);
		memcpy(&pid, pids->data + pids->length, sizeof(pid));
		proc_query_attrs(&query, tasks_find_process(&tracker->cache.tasks, pid),
				 tracker->preload_attrs, values);
	}
	if (!pids->length)
		text_clear(pids);
}

void tracker_preload(struct tracker *tracker, int32_t pid)
{
	if (pid) {
		if (tracker->preload_pids.length < TASKS_MAX * sizeof(pid))
			text_append(&tracker->preload_pids, &pid, sizeof(pid));
	} else if (tracker->preloads_all && tracker->preload_attrs) {
		text_reset(&tracker->preload_pids);
		for (const struct task *task = tracker->cache.tasks.table; task;
		     task = task->hh.next)
			if (task->process && task->process->pid == task->tid &&
			    (task->process->running_threads || procfs_pid_exists(task->tid)))
				text_append(&tracker->preload_pids, &task->tid, sizeof(task->tid));
	}
	tracker_continue_preload(tracker);
}

bool tracker_is_loading(struct tracker *tracker)
{
	return tracker->scans->jobs && proc_queue_keeps_up(tracker->scans);
}
