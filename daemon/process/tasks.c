/*
 * A process is in the table for as long as its first thread is, so that thread stays until all
 * have exited. Exited tasks then queue in `graves`, and leave when it is full or their tid is used
 * again.
 */
#include "process/tasks.h"

#include <stdlib.h>

#include "base/put.h"

struct comm comm_from(const char *text, size_t length)
{
	struct comm comm = { .known = true };

	memcpy(comm.text, text, MIN(length, COMM_MAX));
	return comm;
}

static bool leads(const struct task *task)
{
	return task->process && task->process->pid == task->tid;
}

static void set_comm(struct task *task, struct comm comm)
{
	char json[PUT_STRING_MAX(COMM_MAX)];
	bool invalid = false;
	char *end = comm.known ? put_string(json, comm.text, strlen(comm.text), &invalid)
			       : PUT_LITERAL(json, "null");
	size_t length = end - json;

	task->comm = comm;
	task->json_length = invalid || length > sizeof(task->json) ? 0 : length;
	memcpy(task->json, json, task->json_length);
	if (leads(task))
		task->process->comm = comm;
}

static void release_process(struct process *process)
{
	if (process && --process->references == 0)
		free(process);
}

static void set_parent(struct process *process, struct process *parent)
{
	if (parent)
		parent->references++;
	release_process(process->parent);
	process->parent = parent;
}

static void queue_exited(struct tasks *tasks, struct task *task)
{
	if (list_empty(&task->exited_link)) {
		list_append(&tasks->exited_lru, &task->exited_link);
		tasks->exited_count++;
	}
}

static void unqueue_exited(struct tasks *tasks, struct task *task)
{
	tasks->exited_count -= !list_empty(&task->exited_link);
	list_remove(&task->exited_link);
}

static void free_task(struct tasks *tasks, struct task *task)
{
	unqueue_exited(tasks, task);
	list_remove(&task->sibling);
	tasks->recent[(uint32_t)task->tid % TASKS_RECENT] = NULL;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this task. */
	HASH_DEL(tasks->table, task);
	free(task);
}

static void mark_exited(struct tasks *tasks, struct task *task)
{
	struct process *process = task->process;

	if (task->exited)
		return;
	task->exited = true;
	if (!leads(task))
		queue_exited(tasks, task);
	if (process && --process->running_threads == 0)
		queue_exited(tasks, CONTAINER_OF(process->threads.next, struct task, sibling));
}

static void remove_task(struct tasks *tasks, struct task *task)
{
	struct process *process = task->process;

	if (!leads(task)) {
		mark_exited(tasks, task);
		free_task(tasks, task);
		return;
	}
	if (!list_empty(&process->notes))
		tasks->hooks->drop(process);
	LIST_EACH(struct task, thread, &process->threads, sibling)
		free_task(tasks, thread);
	/* Or a line of processes that each fork and exit would be remembered without end. */
	set_parent(process, NULL);
	release_process(process);
}

/*
 * The exec of a set-uid program is followed by an exit record that looks like any other. So a
 * process that still exists goes to the back of the queue, one at a time and as far as there is
 * room.
 */
static void trim_exited(struct tasks *tasks)
{
	while (tasks->exited_count > TASKS_EXITED_MAX) {
		struct task *task = CONTAINER_OF(tasks->exited_lru.next, struct task, exited_link);

		if (leads(task) && task->process->exec_ns &&
		    tasks->exited_count < TASKS_EXITED_MAX + TASKS_EXITED_MAX / 2 &&
		    tasks->exists && tasks->exists(task->tid)) {
			unqueue_exited(tasks, task);
			queue_exited(tasks, task);
			return;
		}
		remove_task(tasks, task);
	}
}

/* It takes the place of any task that had the tid. */
static struct task *add_task(struct tasks *tasks, int32_t tid)
{
	struct task *task = tasks_find(tasks, tid);

	if (task)
		remove_task(tasks, task);
	if (HASH_COUNT(tasks->table) >= TASKS_MAX || !(task = calloc(1, sizeof(*task))))
		return NULL;
	task->tid = tid;
	list_init(&task->sibling);
	list_init(&task->exited_link);
	set_comm(task, task->comm);
	HASH_ADD(hh, tasks->table, tid, sizeof(task->tid), task);
	if (task->hh.tbl)
		return task;
	free(task);
	return NULL;
}

static void join(struct tasks *tasks, struct task *task, struct process *process)
{
	task->process = process;
	list_append(&process->threads, &task->sibling);
	process->running_threads++;
	unqueue_exited(tasks, CONTAINER_OF(process->threads.next, struct task, sibling));
}

static struct task *add_leader(struct tasks *tasks, int32_t pid)
{
	struct process *process = malloc(sizeof(*process));
	struct task *task = add_task(tasks, pid);

	if (!process || !task) {
		free(process);
		if (task)
			free_task(tasks, task);
		return NULL;
	}
	*process = (struct process){ .pid = pid, .parent_pid = -1, .references = 1 };
	list_init(&process->threads);
	list_init(&process->notes);
	join(tasks, task, process);
	return task;
}

static struct task *add_thread(struct tasks *tasks, int32_t pid, int32_t tid)
{
	struct task *task = add_task(tasks, tid);

	if (!task)
		return NULL;
	if (!tasks_find_process(tasks, pid) && !add_leader(tasks, pid)) {
		free_task(tasks, task);
		return NULL;
	}
	join(tasks, task, tasks_find_process(tasks, pid));
	return task;
}

static struct task *add(struct tasks *tasks, int32_t pid, int32_t tid)
{
	return pid == tid ? add_leader(tasks, pid) : add_thread(tasks, pid, tid);
}

static struct task *find_or_add(struct tasks *tasks, int32_t pid, int32_t tid)
{
	struct task *task = tasks_find(tasks, tid);

	return task && task->process && task->process->pid == pid ? task : add(tasks, pid, tid);
}

static void apply_fork(struct tasks *tasks, const struct sideband *record, uint64_t time_ns)
{
	struct task *task = add(tasks, record->pid, record->tid);
	const struct task *creator = tasks_find(tasks, record->parent_tid);

	if (!task)
		return;
	task->born_ns = task->changed_ns = time_ns;
	if (creator)
		set_comm(task, creator->comm);
	if (!leads(task) || record->parent_pid == record->pid)
		return;

	struct process *parent = tasks_find_process(tasks, record->parent_pid);

	task->process->born_ns = time_ns;
	task->process->parent_pid = record->parent_pid;
	task->process->is_from_other_thread = record->parent_tid != record->parent_pid;
	set_parent(task->process, parent);
	if (parent && !list_empty(&parent->notes))
		tasks->hooks->fork(parent, task->process);
}

/* Any thread may exec. It then takes the first thread's tid, and its own has no exit record. */
static void apply_exec(struct tasks *tasks, struct task *leader)
{
	struct process *process = leader->process;

	process->exec_ns = leader->changed_ns;
	process->running_threads += leader->exited;
	leader->exited = false;
	unqueue_exited(tasks, leader);
	LIST_EACH(struct task, thread, &process->threads, sibling)
		if (thread != leader)
			mark_exited(tasks, thread);
	if (!list_empty(&process->notes))
		tasks->hooks->exec(process);
}

void tasks_apply(struct tasks *tasks, const struct sideband *record, uint64_t time_ns)
{
	struct task *task;

	if (record->pid <= 0 || record->tid <= 0)
		return;
	switch (record->kind) {
	case SIDEBAND_FORK:
		apply_fork(tasks, record, time_ns);
		break;
	case SIDEBAND_EXIT:
		if ((task = find_or_add(tasks, record->pid, record->tid)))
			mark_exited(tasks, task);
		break;
	case SIDEBAND_EXEC:
	case SIDEBAND_RENAME:
		if (!(task = find_or_add(tasks, record->pid, record->tid)))
			break;
		set_comm(task, comm_from(record->name, strlen(record->name)));
		task->changed_ns = time_ns;
		if (record->kind == SIDEBAND_EXEC && leads(task))
			apply_exec(tasks, task);
		break;
	default:
		return;
	}
	trim_exited(tasks);
}

static bool born_after(const struct tasks *tasks, int32_t tid, uint64_t time_ns)
{
	const struct task *task = tasks_find(tasks, tid);

	return task && task->born_ns > time_ns;
}

void tasks_learn(struct tasks *tasks, const struct task_stat *stat, uint64_t since_ns)
{
	/* /proc may have shown the previous holder of either number. */
	if (born_after(tasks, stat->tid, since_ns) || born_after(tasks, stat->pid, since_ns))
		return;

	struct task *task = find_or_add(tasks, stat->pid, stat->tid);

	if (!task)
		return;
	if (!task->comm.known)
		set_comm(task, stat->comm);
	if (task->process->parent_pid < 0)
		task->process->parent_pid = stat->parent_pid;
	if (stat->exited)
		mark_exited(tasks, task);
	trim_exited(tasks);
}

void tasks_link_parent(struct tasks *tasks, int32_t pid, uint64_t since_ns)
{
	struct process *process = tasks_find_process(tasks, pid);

	if (!process || process->parent || process->parent_pid == pid)
		return;

	const struct task *leader = tasks_find(tasks, pid);

	if (!born_after(tasks, process->parent_pid, leader->born_ns ? leader->born_ns : since_ns))
		set_parent(process, tasks_find_process(tasks, process->parent_pid));
}

struct task *tasks_add_placeholder(struct tasks *tasks, int32_t tid)
{
	struct task *task =
		tasks->exited_count < 2 * TASKS_EXITED_MAX ? add_task(tasks, tid) : NULL;

	if (task)
		queue_exited(tasks, task);
	return task;
}

struct process *tasks_find_process(const struct tasks *tasks, int32_t pid)
{
	const struct task *task = tasks_find(tasks, pid);

	return task && leads(task) ? task->process : NULL;
}

void tasks_init(struct tasks *tasks, const struct tasks_hooks *hooks)
{
	*tasks = (struct tasks){ .hooks = hooks };
	list_init(&tasks->exited_lru);
}

void tasks_clear(struct tasks *tasks)
{
	while (tasks->table)
		remove_task(tasks, tasks->table);
}
