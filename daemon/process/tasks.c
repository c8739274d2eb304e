/*
 * A process is in the table for as long as its first thread is, so that thread stays until all the
 * others have exited. Exited tasks queue in exited_lru, which tasks_trim() keeps short.
 */
#include "process/tasks.h"

#include "base/clock.h"

#define STILL_HOLDS UINT64_MAX
/* The unit of times in /proc, USER_HZ. */
#define TICK_NS (10 * NS_PER_MS)
#define UNREPAIRED_MAX (TASKS_MAX / 4)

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

static void set_parent(struct process *process, struct process *parent);

/*
 * A line of processes that each fork and exit would be remembered without end. If only their
 * children need them, those beyond ANCESTORS_MAX are too far up for anyone.
 */
static void shorten_line(struct process *process)
{
	for (int depth = 1; process && process->references == 1 && process_has_left(process);
	     depth++, process = process->parent)
		if (depth == ANCESTORS_MAX)
			set_parent(process, NULL);
}

void process_release(struct process *process)
{
	while (process && !--process->references) {
		struct process *parent = process->parent;

		process->table->departed_count--;
		list_remove(&process->leader.exited_link);
		ref_drop(process->leader.comm.value);
		ref_drop(process->last_exe);
		free(process);
		process = parent;
	}
	shorten_line(process);
}

static void set_parent(struct process *process, struct process *parent)
{
	struct process *before = process->parent;

	if (parent)
		parent->references++;
	process->parent = parent;
	process_release(before);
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
	task->earlier = task->later = NULL;
	LIST_EACH(struct task, thread, &process->threads, sibling)
		free_task(tasks, thread);
	if (process->info)
		tasks->hooks->drop(tasks, process);
	list_append(&tasks->departed, &task->exited_link);
	if (++tasks->departed_count > TASKS_DEPARTED_MAX)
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
		process->table = tasks;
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

static void revive(struct tasks *tasks, struct process *process)
{
	process->running_threads += process->leader.exited;
	process->leader.exited = false;
	process->last_tid = 0;
	lru_remove(tasks, &process->leader);
}

/* The process that held the pid before this one, or NULL. */
static struct process *earlier_process(const struct process *process)
{
	const struct task *task = process->leader.earlier;

	while (task && !leads(task))
		task = task->earlier;
	return task ? task->process : NULL;
}

static void give_id(const struct tasks *tasks, struct process *process)
{
	const struct process *earlier = earlier_process(process);

	process->id = (struct process_id){
		process->pid, .start_ticks = (process->born_ns + tasks->boot_offset_ns) / TICK_NS
	};
	if (earlier && earlier->id.start_ticks == process->id.start_ticks)
		process->id.reuses = earlier->id.reuses + 1;
}

static void apply_fork(struct tasks *tasks, const struct sideband *record, uint64_t time_ns)
{
	struct task *task = add(tasks, record->pid, record->tid, time_ns);
	struct task *creator = tasks_find(tasks, record->parent_tid);

	note_if_detached(tasks, creator);
	if (creator && creator->exited && leads(creator) && creator->process->exec_ns)
		revive(tasks, creator->process);

	if (!task)
		return;
	task->comm.value = creator ? ref_share(creator->comm.value) : NULL;
	if (!leads(task) || record->parent_pid == record->pid)
		return;
	task->process->born_ns = time_ns;
	give_id(tasks, task->process);
	task->process->parent_pid = record->parent_pid;
	task->process->is_from_other_thread = record->parent_tid != record->parent_pid;
	/* Before a scan has found the parent, /proc can still be asked what the child inherits. */
	if (record->parent_pid > 0 && !tasks_find(tasks, record->parent_pid))
		find_or_add(tasks, record->parent_pid, record->parent_pid, time_ns);
	set_parent(task->process, tasks_find_process(tasks, record->parent_pid));
	if (task->process->parent)
		task->process->stack_start = task->process->parent->stack_start;
	tasks->hooks->fork(tasks, task->process);
}

/* Any thread may exec. It then takes the first thread's tid, and its own has no exit record. */
static void apply_exec(struct tasks *tasks, struct process *process, uint64_t time_ns)
{
	process->exec_ns = time_ns;
	process->stack_start = 0;
	revive(tasks, process);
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
		if (task && !task->process->running_threads)
			task->process->last_tid = task->tid;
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
	for (struct task *task = tasks->table; task; task = task->hh.next) {
		bool may_be_repaired =
			task->until_ns == STILL_HOLDS && leads(task) && task->process->id.pid;

		end_task(tasks, task, from_ns);
		if (!may_be_repaired || tasks->unrepaired_count == UNREPAIRED_MAX)
			continue;
		lru_remove(tasks, task);
		list_append(&tasks->unrepaired, &task->exited_link);
		tasks->unrepaired_count++;
	}
}

/* Makes an entry that a loss has ended last until the next one of the same process begins. */
static void extend(struct tasks *tasks, struct process *before, struct process *after,
		   bool has_same_program, const char *comm)
{
	struct task *task = &before->leader;

	if (before->info)
		tasks->hooks->repair(tasks, before, after, has_same_program);
	if (!has_same_program || strcmp(blob_data(task->comm.value) ?: "", comm) != 0)
		history_change(&tasks->history, &task->comm, task->until_ns,
			       after->leader.since_ns);
	task->until_ns = after->leader.since_ns;
	after->is_repaired = true;
}

/*
 * Gives its id to a process whose fork was not seen. It is the one that held the pid before a loss,
 * unless it has started later than that did. Further losses may have left entries in between.
 */
static void identify(struct tasks *tasks, struct process *process, const struct task_stat *stat)
{
	struct process *known = earlier_process(process);

	while (known && !known->id.pid)
		known = earlier_process(known);
	if (!known || known->id.start_ticks < stat->start_ticks) {
		process->id = (struct process_id){ process->pid, .start_ticks = stat->start_ticks };
		return;
	}
	for (struct process *after = process, *before; after != known; after = before) {
		before = earlier_process(after);
		after->id = known->id;
		after->born_ns = known->born_ns;
		after->parent_pid = known->parent_pid;
		set_parent(after, known->parent);
		extend(tasks, before, after,
		       after == process && stat->stack_start &&
			       stat->stack_start == before->stack_start,
		       stat->comm);
	}
	tasks->needs_relinking = true;
}

static bool changed_after(struct tasks *tasks, int32_t tid, uint64_t time_ns)
{
	const struct task *task = tasks_find(tasks, tid);

	return task && task->since_ns > time_ns;
}

/* A zombie shows too little to be repaired, and its children are better off with its old entry. */
static bool is_known_zombie(struct tasks *tasks, const struct task_stat *stat)
{
	const struct task *task;

	TABLE_FIND_ID(tasks->table, stat->tid, task);
	return stat->exited && stat->threads == 1 && task && task->until_ns != STILL_HOLDS &&
	       leads(task) && task->process->id.pid &&
	       task->process->id.start_ticks >= stat->start_ticks;
}

void tasks_learn(struct tasks *tasks, const struct task_stat *stat, uint64_t began_ns)
{
	/* /proc may have shown the previous holder of either number. */
	if (began_ns < tasks->complete_since_ns || changed_after(tasks, stat->tid, began_ns) ||
	    changed_after(tasks, stat->pid, began_ns) || is_known_zombie(tasks, stat))
		return;

	struct task *task = find_or_add(tasks, stat->pid, stat->tid, began_ns);

	if (!task)
		return;
	if (!task->comm.value && task->comm.since_ns <= began_ns)
		task->comm.value = comm_new(stat->comm);
	if (leads(task) && !task->process->id.pid)
		identify(tasks, task->process, stat);
	if (leads(task) && stat->stack_start && task->process->exec_ns <= began_ns)
		task->process->stack_start = stat->stack_start;
	if (task->process->parent_pid < 0 && !task->process->is_repaired)
		task->process->parent_pid = stat->parent_pid;
	if (stat->exited && task->process->exec_ns <= began_ns)
		mark_exited(tasks, task, began_ns);
}

void tasks_link_parent(struct tasks *tasks, int32_t pid, uint64_t began_ns)
{
	struct process *process = tasks_find_process(tasks, pid);

	if (process && !process->parent && !process->is_repaired && process->parent_pid != pid &&
	    !changed_after(tasks, process->parent_pid, process->born_ns ?: began_ns))
		set_parent(process, tasks_find_process(tasks, process->parent_pid));
}

static void relink(struct tasks *tasks, struct process *process)
{
	struct process *latest =
		process->parent ? tasks_find_process(tasks, process->parent->pid) : NULL;

	if (latest && latest != process->parent && latest->id.pid &&
	    process_id_equal(&latest->id, &process->parent->id))
		set_parent(process, latest);
}

static void give_up_repairs(struct tasks *tasks)
{
	LIST_EACH(struct task, task, &tasks->unrepaired, exited_link) {
		list_remove(&task->exited_link);
		lru_add(tasks, task, task->exit_ns);
	}
	tasks->unrepaired_count = 0;
}

void tasks_end_batch(struct tasks *tasks, bool is_complete, uint64_t began_ns)
{
	if (tasks->needs_relinking) {
		for (struct task *latest = tasks->table; latest; latest = latest->hh.next)
			for (struct task *task = latest; task; task = task->earlier)
				if (leads(task))
					relink(tasks, task->process);
		/* Relinking may free any departed process but the one in hand. */
		for (struct list *at = tasks->departed.next; at != &tasks->departed; at = at->next)
			relink(tasks, CONTAINER_OF(at, struct task, exited_link)->process);
	}
	tasks->needs_relinking = false;
	if (is_complete && began_ns >= tasks->complete_since_ns)
		give_up_repairs(tasks);
}

struct process *process_parent_at(const struct process *process, uint64_t time_ns)
{
	struct process *parent = process->parent, *earlier;

	while (parent && UNLIKELY(parent->is_repaired) && time_ns < parent->leader.since_ns &&
	       (earlier = earlier_process(parent)) && process_id_equal(&earlier->id, &parent->id))
		parent = earlier;
	return parent;
}

int64_t tasks_age_ns(const struct tasks *tasks, const struct process *process, uint64_t time_ns)
{
	int64_t age_ns = process->born_ns ? (int64_t)(time_ns - process->born_ns)
					  : (int64_t)(time_ns + tasks->boot_offset_ns -
						      process->id.start_ticks * TICK_NS);

	return process->id.pid && age_ns >= 0 ? age_ns : -1;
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
	list_init(&tasks->unrepaired);
	list_init(&tasks->departed);
	list_init(&tasks->history.versions);
}

void tasks_clear(struct tasks *tasks)
{
	tasks_lose_records(tasks, 0, 0);
	give_up_repairs(tasks);
	while (tasks->exited_count)
		free_task(tasks, CONTAINER_OF(tasks->exited_lru.next, struct task, exited_link));
	while (tasks->history.spare_count)
		free(tasks->history.spare[--tasks->history.spare_count]);
}
