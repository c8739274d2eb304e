/*
 * A process is in the table for as long as its first thread is, so that thread stays until all the
 * others have exited. Exited tasks queue in exited_lru, which tasks_trim() keeps short.
 */
#include "process/tasks.h"

#define STILL_HOLDS UINT64_MAX

/* Each task in a bucket costs a cache miss. Pids come in sequence, so they fill buckets evenly. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 3U

static bool leads(const struct task *task)
{
	return task->process && task == &task->process->leader;
}

static struct blob *comm_new(const char *text)
{
	return blob_new(text, strnlen(text, COMM_MAX));
}

void process_release(struct process *process)
{
	if (!process || --process->references)
		return;
	ref_drop(process->leader.comm.value);
	free(process);
}

static void set_parent(struct process *process, struct process *parent)
{
	if (parent)
		parent->references++;
	process_release(process->parent);
	process->parent = parent;
}

static void lru_add(struct tasks *tasks, struct task *task, uint64_t time_ns)
{
	task->exit_ns = time_ns;
	if (list_empty(&task->exited_link)) {
		list_append(&tasks->exited_lru, &task->exited_link);
		tasks->exited_count++;
	}
}

static void lru_remove(struct tasks *tasks, struct task *task)
{
	tasks->exited_count -= !list_empty(&task->exited_link);
	list_remove(&task->exited_link);
}

static void mark_exited(struct tasks *tasks, struct task *task, uint64_t time_ns)
{
	struct process *process = task->process;

	if (task->exited)
		return;
	task->exited = true;
	task->exit_ns = time_ns;
	if (!leads(task))
		lru_add(tasks, task, time_ns);
	if (process && --process->running_threads == 0)
		lru_add(tasks, &process->leader, time_ns);
}

/* From time_ns on, the tid may be another task's. A first thread takes the others with it. */
static void end_task(struct tasks *tasks, struct task *task, uint64_t time_ns)
{
	task->until_ns = MIN(task->until_ns, time_ns);
	mark_exited(tasks, task, time_ns);
	if (leads(task))
		LIST_EACH(struct task, thread, &task->process->threads, sibling)
			if (thread != task)
				end_task(tasks, thread, time_ns);
}

static void unhash(struct tasks *tasks, struct task *task)
{
	tasks->recent[(uint32_t)task->tid % TASKS_RECENT] = NULL;
	if (task->hh.tbl)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this task.
		 */
		HASH_DEL(tasks->table, task);
	task->hh.tbl = NULL;
}

static void free_task(struct tasks *tasks, struct task *task)
{
	struct process *process = leads(task) ? task->process : NULL;

	unhash(tasks, task);
	lru_remove(tasks, task);
	list_remove(&task->sibling);
	if (task->later)
		task->later->earlier = task->earlier;
	if (task->earlier)
		task->earlier->later = task->later;

	/* The children of a process still show its last comm. */
	struct blob *last_comm = process ? ref_share(task->comm.value) : NULL;

	history_clear(&tasks->history, &task->comm);
	if (!process) {
		free(task);
		return;
	}
	task->comm.value = last_comm;

	if (process->info)
		tasks->hooks->drop(tasks, process);
	LIST_EACH(struct task, thread, &process->threads, sibling)
		free_task(tasks, thread);
	/* Otherwise a line of processes that each fork and exit would be remembered without end. */
	set_parent(process, NULL);
	process_release(process);
}

/*
 * The exec of a set-uid program is followed by an exit record that looks like any other. So a
 * process that still exists goes to the back of the queue, as far as there is room.
 */
static bool still_exists(const struct tasks *tasks, const struct task *task, size_t turns)
{
	return leads(task) && task->process->exec_ns && task->until_ns == STILL_HOLDS &&
	       turns < TASKS_EXITED_MAX / 2 && tasks->exists && tasks->exists(task->tid);
}

void tasks_trim(struct tasks *tasks, uint64_t oldest_ns)
{
	history_trim(&tasks->history, oldest_ns);
	for (size_t turns = 0; tasks->exited_count > TASKS_EXITED_MAX + turns;) {
		struct task *task = CONTAINER_OF(tasks->exited_lru.next, struct task, exited_link);

		if (task->exit_ns >= oldest_ns && tasks->exited_count < TASKS_MAX / 4)
			break;
		if (still_exists(tasks, task, turns)) {
			lru_remove(tasks, task);
			lru_add(tasks, task, task->exit_ns);
			turns++;
		} else {
			free_task(tasks, task);
		}
	}
}

/* It takes the place of any task that had the tid. size is that of a task or of a process. */
static struct task *add_task(struct tasks *tasks, int32_t tid, uint64_t since_ns, size_t size)
{
	struct task *earlier, *task;

	TABLE_FIND_ID(tasks->table, tid, earlier);
	if (earlier) {
		end_task(tasks, earlier, since_ns);
		unhash(tasks, earlier);
	}
	if (HASH_COUNT(tasks->table) >= TASKS_MAX || !(task = calloc(1, size)))
		return NULL;
	task->tid = tid;
	TABLE_ADD_ID(tasks->table, tid, task);
	if (!task->hh.tbl) {
		free(task);
		return NULL;
	}
	task->since_ns = task->comm.since_ns = since_ns;
	task->until_ns = STILL_HOLDS;
	if ((task->earlier = earlier))
		earlier->later = task;
	list_init(&task->sibling);
	list_init(&task->exited_link);
	return task;
}

static struct task *add(struct tasks *tasks, int32_t pid, int32_t tid, uint64_t since_ns)
{
	struct task *task =
		add_task(tasks, tid, since_ns, pid == tid ? sizeof(struct process) : sizeof(*task));
	struct process *process = (struct process *)task;

	if (!task)
		return NULL;
	if (pid == tid) {
		process->pid = pid;
		process->parent_pid = -1;
		process->references = 1;
		list_init(&process->threads);
	} else if (!(process = tasks_find_process(tasks, pid)) &&
		   !(process = (struct process *)add(tasks, pid, pid, tasks->complete_since_ns))) {
		free_task(tasks, task);
		return NULL;
	}
	task->process = process;
	list_append(&process->threads, &task->sibling);
	process->running_threads++;
	lru_remove(tasks, &process->leader);
	return task;
}

/* A task whose fork was not seen has held its tid since the records began. */
static struct task *find_or_add(struct tasks *tasks, int32_t pid, int32_t tid, uint64_t time_ns)
{
	struct task *task = tasks_find(tasks, tid);

	if (task && task->process && task->process->pid == pid)
		return task;
	return add(tasks, pid, tid, task && task->process ? time_ns : tasks->complete_since_ns);
}

/*
 * At the exec of a set-uid program, the kernel takes the task's own perf events away and writes an
 * exit record. Only a later record of that task tells this from a real exit.
 */
static void note_if_detached(struct tasks *tasks, struct task *task)
{
	struct process *process = task && task->exited && leads(task) ? task->process : NULL;

	if (!process || !process->exec_ns || process->detached_ns == process->exec_ns)
		return;
	process->detached_ns = process->exec_ns;
	if (tasks->on_detached)
		tasks->on_detached(tasks->userdata, process);
}

static void apply_fork(struct tasks *tasks, const struct sideband *record, uint64_t time_ns)
{
	struct task *task = add(tasks, record->pid, record->tid, time_ns);
	struct task *creator = tasks_find(tasks, record->parent_tid);

	note_if_detached(tasks, creator);

	if (!task)
		return;
	task->comm.value = creator ? ref_share(creator->comm.value) : NULL;
	if (!leads(task) || record->parent_pid == record->pid)
		return;
	task->process->born_ns = time_ns;
	task->process->parent_pid = record->parent_pid;
	task->process->is_from_other_thread = record->parent_tid != record->parent_pid;
	/* Before a scan has found the parent, /proc can still be asked what the child inherits. */
	if (record->parent_pid > 0 && !tasks_find(tasks, record->parent_pid))
		find_or_add(tasks, record->parent_pid, record->parent_pid, time_ns);
	set_parent(task->process, tasks_find_process(tasks, record->parent_pid));
	tasks->hooks->fork(tasks, task->process);
}

/* Any thread may exec. It then takes the first thread's tid, and its own has no exit record. */
static void apply_exec(struct tasks *tasks, struct process *process, uint64_t time_ns)
{
	process->exec_ns = time_ns;
	process->running_threads += process->leader.exited;
	process->leader.exited = false;
	lru_remove(tasks, &process->leader);
	if (process->running_threads > 1)
		LIST_EACH(struct task, thread, &process->threads, sibling)
			if (!leads(thread))
				mark_exited(tasks, thread, time_ns);
	if (process->info)
		tasks->hooks->exec(tasks, process);
}

void tasks_apply(struct tasks *tasks, const struct sideband *record, uint64_t time_ns)
{
	struct task *task;

	if (record->pid <= 0 || record->tid <= 0 || time_ns < tasks->complete_since_ns)
		return;
	if (record->kind == SIDEBAND_FORK) {
		apply_fork(tasks, record, time_ns);
	} else if (record->kind == SIDEBAND_EXIT) {
		task = find_or_add(tasks, record->pid, record->tid, time_ns);
		note_if_detached(tasks, task);
		if (task)
			mark_exited(tasks, task, time_ns);
	} else if ((record->kind == SIDEBAND_EXEC || record->kind == SIDEBAND_RENAME) &&
		   (task = find_or_add(tasks, record->pid, record->tid, time_ns))) {
		if (history_change(&tasks->history, &task->comm, time_ns, time_ns))
			task->comm.value = comm_new(record->name);
		if (record->kind == SIDEBAND_EXEC && leads(task))
			apply_exec(tasks, task->process, time_ns);
	}
}

void tasks_lose_records(struct tasks *tasks, uint64_t from_ns, uint64_t until_ns)
{
	tasks->complete_since_ns = MAX(tasks->complete_since_ns, until_ns);
	for (struct task *task = tasks->table; task; task = task->hh.next)
		end_task(tasks, task, from_ns);
}

static bool changed_after(struct tasks *tasks, int32_t tid, uint64_t time_ns)
{
	const struct task *task = tasks_find(tasks, tid);

	return task && task->since_ns > time_ns;
}

void tasks_learn(struct tasks *tasks, const struct task_stat *stat, uint64_t began_ns)
{
	/* /proc may have shown the previous holder of either number. */
	if (began_ns < tasks->complete_since_ns || changed_after(tasks, stat->tid, began_ns) ||
	    changed_after(tasks, stat->pid, began_ns))
		return;

	struct task *task = find_or_add(tasks, stat->pid, stat->tid, began_ns);

	if (!task)
		return;
	if (!task->comm.value && task->comm.since_ns <= began_ns)
		task->comm.value = comm_new(stat->comm);
	if (task->process->parent_pid < 0)
		task->process->parent_pid = stat->parent_pid;
	if (stat->exited && task->process->exec_ns <= began_ns)
		mark_exited(tasks, task, began_ns);
}

void tasks_link_parent(struct tasks *tasks, int32_t pid, uint64_t began_ns)
{
	struct process *process = tasks_find_process(tasks, pid);

	if (process && !process->parent && process->parent_pid != pid &&
	    !changed_after(tasks, process->parent_pid, process->born_ns ?: began_ns))
		set_parent(process, tasks_find_process(tasks, process->parent_pid));
}

struct task *tasks_add_placeholder(struct tasks *tasks, int32_t tid)
{
	struct task *task = add_task(tasks, tid, tasks->complete_since_ns, sizeof(*task));

	if (task)
		mark_exited(tasks, task, tasks->complete_since_ns);
	return task;
}

struct task *tasks_find_at(struct tasks *tasks, int32_t tid, uint64_t time_ns)
{
	struct task *task = tasks_recall(tasks, tid, time_ns);

	if (task)
		return task;
	TABLE_FIND_ID(tasks->table, tid, task);
	while (task && task->since_ns > time_ns)
		task = task->earlier;
	if (!task || time_ns >= task->until_ns)
		return NULL;
	return tasks->recent[(uint32_t)tid % TASKS_RECENT] = task;
}

struct task *tasks_find(struct tasks *tasks, int32_t tid)
{
	return tasks_find_at(tasks, tid, STILL_HOLDS - 1);
}

struct process *tasks_find_process(struct tasks *tasks, int32_t pid)
{
	const struct task *task = tasks_find(tasks, pid);

	return task && leads(task) ? task->process : NULL;
}

void tasks_init(struct tasks *tasks, const struct tasks_hooks *hooks)
{
	*tasks = (struct tasks){ .hooks = hooks };
	list_init(&tasks->exited_lru);
	list_init(&tasks->history.versions);
}

void tasks_clear(struct tasks *tasks)
{
	tasks_lose_records(tasks, 0, 0);
	while (tasks->exited_count)
		free_task(tasks, CONTAINER_OF(tasks->exited_lru.next, struct task, exited_link));
	while (tasks->history.spare_count)
		free(tasks->history.spare[--tasks->history.spare_count]);
}
