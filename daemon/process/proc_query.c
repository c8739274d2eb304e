#include "process/proc_query.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "process/proc_snapshot.h"
#include "process/procfs.h"

/* An attribute that /proc did not give is not asked for again within this time. */
#define RETRY_NS (10 * NS_PER_S)
/* Where the kernel cannot report the changes of an attribute, it is trusted for this long. */
#define UNREPORTED_MAX_AGE_NS NS_PER_S
#define PARENTS_ASKED_MAX 4

struct proc_read {
	struct proc_job job;
	struct tracker *tracker;
	struct process *process;
	uint64_t about_ns; /* the time of the query that asked for it */
	struct proc_snapshot snapshot;
	atomic_bool has_begun;
	bool holds_retries; /* Its attributes are not asked for again while it hangs. */
};

static void scan_for(struct proc_query *query, int32_t tid, struct task *holder)
{
	struct tracker *tracker = query->tracker;

	if (!proc_queue_keeps_up(tracker->scans))
		return;
	if (!tracker->is_scanning &&
	    (holder || (holder = tasks_add_placeholder(&tracker->cache.tasks, tid))) &&
	    !holder->comm.is_awaited && query->time_ns > holder->comm.retry_ns)
		tracker_scan_task(tracker, holder);
	query->is_pending |= tracker->is_scanning || (holder && holder->comm.is_awaited);
}

void proc_query_scan(struct proc_query *query, struct task *task)
{
	if (tasks_find(&query->tracker->cache.tasks, task->tid) == task)
		scan_for(query, task->tid, task);
}

struct task *proc_query_task(struct proc_query *query, int32_t tid)
{
	struct tracker *tracker = query->tracker;
	struct tasks *tasks = &tracker->cache.tasks;
	struct task *task = tasks_find_at(tasks, tid, query->time_ns);

	if (LIKELY(task && history_value_at(&task->comm, query->time_ns)) || tid <= 0)
		return task;

	/* /proc shows only the present holder of the tid, under its present name. */
	struct task *holder = tasks_find(tasks, tid);

	if (query->time_ns >= (holder ? holder->comm.since_ns : tasks->complete_since_ns))
		scan_for(query, tid, holder);
	else if (!task && tracker->is_scanning && !list_empty(&tasks->unrepaired))
		/* The scan may show that the process has lasted through the loss. */
		query->is_pending |= proc_queue_keeps_up(tracker->scans);
	return task;
}

static void run_read(struct job *job)
{
	struct proc_read *read = CONTAINER_OF(job, struct proc_read, job.job);

	read->has_begun = true;
	proc_snapshot_take(&read->snapshot);
}

/* A tid that was alive after its exit has a new holder, whose FORK record is about to be written.
 */
static bool was_same_task(struct proc_read *read)
{
	const struct proc_snapshot *snapshot = &read->snapshot;
	const struct task *task =
		tasks_find_at(&read->tracker->cache.tasks, snapshot->tid, snapshot->ended_ns);

	return task && task->process == read->process &&
	       !(task->exited && task->exit_ns > read->about_ns &&
		 task->exit_ns < snapshot->alive_ns);
}

/* Gives a version the value that it had at until_ns, unless it has a whole one. */
static void complete(struct tracker *tracker, struct proc_info *info, unsigned attr,
		     struct version *version, void *value, uint64_t until_ns)
{
	if (!value || (version->value && !version->is_partial))
		return;

	struct maps *maps = attr == PROC_MAPS ? maps_merge(value, until_ns, version->value) : NULL;

	proc_cache_set(&tracker->cache, info, version, attr == PROC_MAPS ? maps : ref_share(value));
	version->is_partial = maps && maps->chrooted_ns;
}

/* A value counts only for a version that held from the beginning of the read to its end. */
static void on_read(struct proc_job *job)
{
	CLEANUP(freep) struct proc_read *read = CONTAINER_OF(job, struct proc_read, job);
	struct proc_snapshot *snapshot = &read->snapshot;
	struct proc_info *info = read->process->info;

	if (info && info->read == read) {
		bool is_same = was_same_task(read);

		info->read = NULL;
		info->was_gone = !is_same || !snapshot->alive_ns;
		if (snapshot->wanted & ATTR(SEES_PASSWD))
			info->passwd_checked_ns = snapshot->began_ns;
		ATTRS_EACH(attr, snapshot->wanted) {
			struct version *version =
				history_at(&info->attrs[attr], snapshot->ended_ns);

			info->attrs[attr].is_awaited = false;
			if (is_same && version && version->since_ns <= snapshot->began_ns)
				complete(read->tracker, info, attr, version, snapshot->values[attr],
					 snapshot->began_ns);
		}
	}
	ATTRS_EACH(attr, info && read->holds_retries ? snapshot->wanted : 0)
		info->attrs[attr].retry_ns = 0;
	ATTRS_EACH(attr, ATTRS_ALL)
		ref_drop(snapshot->values[attr]);
	process_release(read->process);
	tracker_continue_preload(read->tracker);
}

/* /proc shows little under a first thread that has exited before the others. */
static int32_t living_thread(const struct process *process)
{
	LIST_EACH(struct task, thread, &process->threads, sibling)
		if (!thread->exited)
			return thread->tid;
	return process->pid;
}

/* Returns false if the process is gone. Finding that out here costs far less than a job does. */
static bool start_read(struct proc_query *query, struct proc_info *info, unsigned wanted)
{
	struct tracker *tracker = query->tracker;
	/* The cgroup of a dead process comes with its exit, which is applied when the job ends. */
	bool is_of_use = wanted & ATTR(CGROUP) || procfs_pid_exists(info->process->pid);
	struct proc_read *read = info->read = is_of_use ? malloc(sizeof(*read)) : NULL;
	uint64_t now_ns = clock_mono_ns();

	ATTRS_EACH(attr, wanted) {
		info->attrs[attr].retry_ns = now_ns + RETRY_NS;
		info->attrs[attr].is_awaited = read;
	}
	if ((info->was_gone = !read))
		return false;
	info->process->references++;
	*read = (struct proc_read){
		.tracker = tracker,
		.process = info->process,
		.about_ns = query->time_ns,
		.snapshot = { tracker->proc_fd, tracker->cgroupfs.mount ? &tracker->cgroupfs : NULL,
			      living_thread(info->process), .wanted = wanted },
	};
	proc_queue_submit(query->queue, &read->job, run_read, on_read);
	return true;
}

static void look_up(struct proc_query *query, struct process *process, unsigned wanted,
		    void **values, unsigned ancestors);

/* A child that was gone before /proc could show it still has what its parent had at the fork. */
static void ask_parent(struct proc_query *query, struct proc_info *info, unsigned wanted,
		       void **values, unsigned ancestors)
{
	struct proc_query at_fork = { query->tracker, query->queue,
				      .time_ns = info->process->born_ns };
	void *inherited[PROC_ATTR_COUNT];

	look_up(&at_fork, info->process->parent, wanted, inherited, ancestors);
	query->is_pending |= at_fork.is_pending;
	ATTRS_EACH(attr, at_fork.is_pending ? 0 : wanted) {
		struct version *version = history_at(&info->attrs[attr], query->time_ns);

		if (!version)
			continue;
		complete(query->tracker, info, attr, version, inherited[attr], at_fork.time_ns);
		values[attr] = attr == PROC_EXE && version->is_partial ? NULL : version->value;
	}
}

/* The version of the process's root at that time, if that is known to be no chroot; or NULL. */
static const struct version *find_plain_root(struct proc_query *query, struct proc_info *info,
					     uint64_t time_ns)
{
	struct proc_query then = { query->tracker, query->queue, .time_ns = time_ns };
	void *values[PROC_ATTR_COUNT];

	look_up(&then, info->process, ATTR(ROOT), values, PARENTS_ASKED_MAX);
	query->is_pending |= then.is_pending;

	const bool *is_chrooted = blob_data(values[PROC_ROOT]);

	return is_chrooted && !*is_chrooted ? history_at(&info->attrs[PROC_ROOT], time_ns) : NULL;
}

/*
 * A record's path starts at the process's own root, so it is the one that /proc gives only if the
 * process was not chrooted. These two settle paths that were recorded before that was known.
 */
static bool settle_exe(struct proc_query *query, struct proc_info *info)
{
	struct version *exe = history_at(&info->attrs[PROC_EXE], query->time_ns);

	if (!exe->value || exe->is_inherited || !find_plain_root(query, info, exe->since_ns))
		return false;
	exe->is_partial = false;
	return true;
}

static void *settle_maps(struct proc_query *query, struct proc_info *info)
{
	struct version *version = history_at(&info->attrs[PROC_MAPS], query->time_ns);
	const struct maps *maps = version->value;
	const struct version *root =
		maps && maps->chrooted_ns ? find_plain_root(query, info, maps->chrooted_ns) : NULL;

	if (root)
		proc_cache_set(&query->tracker->cache, info, version,
			       maps_trust_paths(maps, root->since_ns));
	return version->value;
}

/* Gives up a read on a stuck queue. If it is the one that hangs, another like it would hang too. */
static void abandon_read(struct proc_info *info)
{
	struct proc_read *read = TAKE(info->read);

	read->holds_retries = read->has_begun;
	ATTRS_EACH(attr, read->snapshot.wanted) {
		info->attrs[attr].is_awaited = false;
		info->attrs[attr].retry_ns = read->holds_retries ? UINT64_MAX : 0;
	}
}

/* Finds the attributes in missing, of which the table has no value or only a partial one. */
static void fetch(struct proc_query *query, struct proc_info *info, unsigned missing, void **values,
		  unsigned ancestors)
{
	unsigned unread = 0, awaited = 0, inherited = 0;

	if (info->read && !proc_queue_keeps_up(info->read->job.queue) &&
	    proc_queue_keeps_up(query->queue))
		abandon_read(info);

	ATTRS_EACH(attr, missing) {
		const struct version *version = history_at(&info->attrs[attr], query->time_ns);
		bool is_current = version == &info->attrs[attr];

		if (version->is_awaited && info->read)
			awaited |= 1U << attr;
		else if (is_current && query->time_ns > version->retry_ns)
			unread |= 1U << attr;
		if (version->is_inherited && (!is_current || info->was_gone))
			inherited |= 1U << attr;
	}
	if (info->read && (awaited || unread))
		query->is_pending |= proc_queue_keeps_up(info->read->job.queue);
	else if (unread && !proc_queue_keeps_up(query->queue))
		return;
	else if (unread && start_read(query, info, unread))
		query->is_pending = true;
	else if (unread) /* The process is gone, so this time it goes on to the parent. */
		fetch(query, info, missing, values, ancestors);
	else if (inherited && ancestors)
		ask_parent(query, info, inherited, values, ancestors - 1);
}

static void look_up(struct proc_query *query, struct process *process, unsigned wanted,
		    void **values, unsigned ancestors)
{
	struct tracker *tracker = query->tracker;
	struct proc_info *info = wanted ? proc_cache_get(&tracker->cache, process) : NULL;
	unsigned missing = 0;

	ATTRS_EACH(attr, info ? wanted & ATTRS_SET_BY_CALLS & ~tracker->reported : 0)
		if (query->time_ns > info->attrs[attr].since_ns + UNREPORTED_MAX_AGE_NS)
			proc_cache_change(&tracker->cache, info,
					  attr == PROC_IDS ? ATTRS_OF_IDS : 1U << attr,
					  query->time_ns);
	ATTRS_EACH(attr, wanted) {
		const struct version *version =
			info ? history_at(&info->attrs[attr], query->time_ns) : NULL;

		values[attr] = version ? version->value : NULL;
		if (version && UNLIKELY(!version->value || version->is_partial))
			missing |= 1U << attr;
	}
	if (UNLIKELY(missing & ATTR(EXE)) && settle_exe(query, info))
		missing &= ~ATTR(EXE);
	if (UNLIKELY(missing & ATTR(EXE)))
		values[PROC_EXE] = NULL;
	if (UNLIKELY(missing & ATTR(MAPS)))
		values[PROC_MAPS] = settle_maps(query, info);
	/* A value from /proc would be trusted for ever, unless its changes are reported. */
	if (UNLIKELY(missing &= tracker->cache.followed))
		fetch(query, info, missing, values, ancestors);
}

void proc_query_attrs(struct proc_query *query, struct process *process, unsigned wanted,
		      void **values)
{
	look_up(query, process, wanted, values, PARENTS_ASKED_MAX);
}

bool proc_query_exec_ids(struct proc_query *query, struct process *process, bool is_exec,
			 struct ids *ret)
{
	const struct version *ids =
		process && process->info
			? history_at(&process->info->attrs[PROC_EXEC_IDS], query->time_ns)
			: NULL;
	void *values[PROC_ATTR_COUNT];

	if (!ids || !ids->value || (!is_exec && ids->since_ns < query->tracker->ids_followed_ns))
		return false;

	const struct known_ids *known = blob_data(ids->value);

	*ret = known->ids;
	if (known->are_translated)
		return true;

	struct proc_query at_exec = { query->tracker, query->queue, .time_ns = ids->since_ns };

	look_up(&at_exec, process, ATTR(NAMESPACES), values, 0);

	const struct namespaces *namespaces = blob_data(values[PROC_NAMESPACES]);

	if (namespaces && namespaces->users == query->tracker->namespaces.users)
		return true;
	look_up(&at_exec, process, ATTR(ID_MAPS), values, 0);
	query->is_pending |= at_exec.is_pending;
	return values[PROC_ID_MAPS] && ids_translate(ret, blob_data(values[PROC_ID_MAPS]));
}
