#include "process/tracker.h"

#include "base/cpuset.h"

#include "base/log.h"
#include "base/loop.h"
#include "process/procfs.h"

/* A sample can come this much later than its stamp, and still finds the tasks of its time. */
#define LATE_SAMPLE_NS (10 * NS_PER_MS)

static void on_scan_timer(int fd, short what, void *userdata)
{
	tracker_scan_all(userdata);
}

static void on_chroot_timer(int fd, short what, void *userdata)
{
	drain_sideband(userdata);
}

int tracker_new(struct drain *drain, struct worker *proc_worker, struct tracker **ret,
		struct error *err)
{
	struct tracker *tracker = *ret = calloc(1, sizeof(*tracker));

	if (!tracker)
		return error_no_memory(err);
	proc_cache_init(&tracker->cache);
	tracker->cache.tasks.exists = procfs_pid_exists;
	tracker->ids_followed_ns = UINT64_MAX;
	tracker->proc_fd = procfs_open();
	if (tracker->proc_fd < 0)
		log_warning("/proc does not show this pid namespace, so processes older than the "
			    "daemon stay unknown; mount a proc file system of its own there");
	tracker->has_global_pids = procfs_has_global_pids(tracker->proc_fd);
	procfs_read_namespaces(tracker->proc_fd, getpid(), &tracker->namespaces);
	procfs_read_namespaces(tracker->proc_fd, 1, &tracker->init_namespaces);
	tracker->sees_passwd = procfs_sees_passwd(tracker->proc_fd, getpid()) > 0;
	tracker->init_sees_passwd = procfs_sees_passwd(tracker->proc_fd, 1) > 0;
	tracker_sync_boot_clock(tracker);
	if (!tracker_init_containers(tracker, proc_worker, drain))
		return error_no_memory(err);
	tracker->scans = proc_queue_new(proc_worker, drain);
	tracker->prefetches = proc_queue_new(proc_worker, drain);
	tracker->scan_timer = evtimer_new(drain_base(drain), on_scan_timer, tracker);
	tracker->chroot_timer = evtimer_new(drain_base(drain), on_chroot_timer, drain);
	tracker->unwinder = unwinder_new(drain, proc_worker, tracker->proc_fd);
	return tracker->unwinder && tracker->scans && tracker->prefetches && tracker->scan_timer &&
			       tracker->chroot_timer
		       ? 0
		       : error_no_memory(err);
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	loop_event_free(tracker->scan_timer);
	loop_event_free(tracker->chroot_timer);
	tasks_clear(&tracker->cache.tasks);
	stack_table_clear(&tracker->stacks);
	stream_timer_cancel(&tracker->container_timer);
	ref_drop(tracker->container_lookups);
	unwinder_free(tracker->unwinder);
	cgroups_clear(&tracker->cgroups);
	cgroupfs_clear(&tracker->cgroupfs);
	for (int cpu = 0; tracker->idle_comms && cpu < CPUSET_MAX; cpu++)
		ref_drop(tracker->idle_comms[cpu]);
	free(tracker->idle_comms);
	user_names_free(tracker->users);
	ref_drop(tracker->last_ids);
	ref_drop(tracker->last_namespaces);
	text_clear(&tracker->preload_pids);
	ref_drop(tracker->scans);
	ref_drop(tracker->prefetches);
	close_fd(&tracker->proc_fd);
	free(tracker);
}

void tracker_trim(struct tracker *tracker, uint64_t oldest_ns)
{
	proc_cache_trim(&tracker->cache, oldest_ns - MIN(oldest_ns, LATE_SAMPLE_NS),
			tracker->record_ns);
}

/* The clocks are read in the order that can only give too little, and the offset never shrinks. */
void tracker_sync_boot_clock(struct tracker *tracker)
{
	uint64_t boot_ns = clock_read_ns(CLOCK_BOOTTIME), mono_ns = clock_mono_ns();
	struct tasks *tasks = &tracker->cache.tasks;

	tasks->boot_offset_ns = MAX(tasks->boot_offset_ns, boot_ns - MIN(boot_ns, mono_ns));
}

struct proc_info *tracker_open_info(struct tracker *tracker, int32_t tid, uint64_t time_ns)
{
	const struct task *task = tasks_find_at(&tracker->cache.tasks, tid, time_ns);

	tracker->record_ns = time_ns;
	return task ? proc_cache_get(&tracker->cache, task->process) : NULL;
}

struct version *tracker_set(struct tracker *tracker, struct proc_info *info, unsigned attr,
			    void *value, uint64_t time_ns)
{
	struct version *version = &info->attrs[attr];

	if (!value || version->since_ns > time_ns || !(tracker->cache.followed & 1U << attr)) {
		ref_drop(value);
		return NULL;
	}
	proc_cache_set(&tracker->cache, info, version, value);
	version->is_partial = false;
	return version;
}

/* The read shares the queue of scans, so a preload may have been waiting for it. */
static void on_users_read(void *tracker)
{
	tracker_continue_preload(tracker);
}

void tracker_lose_tasks(struct tracker *tracker, uint64_t from_ns, uint64_t until_ns)
{
	tasks_lose_records(&tracker->cache.tasks, from_ns, until_ns);
	ksyms_lose_records(tracker->stacks.ksyms, from_ns, until_ns);
	tracker->knows_code = false;
	tracker_scan_all(tracker);
}

void tracker_follow(struct tracker *tracker, unsigned attrs, unsigned restarted, bool keeps_cgroups)
{
	unsigned forgotten = (attrs ^ tracker->cache.followed) | restarted;
	bool starts_cgroups = keeps_cgroups && !tracker->keeps_cgroups;
	uint64_t now_ns = clock_mono_ns();

	/* The ids from an earlier exec hold for that exec alone, since changes went unreported. */
	if (forgotten & ATTR(IDS))
		tracker->ids_followed_ns = attrs & ATTR(IDS) ? now_ns : UINT64_MAX;
	if (forgotten)
		proc_cache_lose_changes(&tracker->cache, forgotten, now_ns, now_ns);
	tracker->cache.followed = attrs;
	tracker->preload_attrs =
		attrs & (ATTR(NAMESPACES) | ATTR(ROOT) | ATTR(CWD) | ATTR(LOGIN) |
			 ATTR(SEES_PASSWD) | (attrs & ATTR(IDS) ? ATTR(IDS) | ATTR(EXE) : 0));
	if (attrs & ATTR(SEES_PASSWD) && !tracker->users)
		tracker->users = user_names_new(tracker->scans, on_users_read, tracker);
	tracker->keeps_cgroups = keeps_cgroups;
	if (starts_cgroups)
		tracker_scan_cgroups(tracker);
	if (!keeps_cgroups)
		cgroups_clear(&tracker->cgroups);
	tracker_scan_code(tracker);
}
