/*
 * The host's threads and processes, as of the last record that was applied. Does no I/O and reads
 * no clock. A pointer into the table holds until the table next changes.
 */
#pragma once

#include "base/int_table.h"
#include "base/list.h"
#include "perf/sideband.h"

#define COMM_MAX 15
/* Further tasks stay unknown. */
#define TASKS_MAX 262144
/* A task causes samples after its exit record, so this many are remembered beyond it. */
#define TASKS_EXITED_MAX 1024

struct comm {
	char text[COMM_MAX + 1];
	bool known;
};

/* What /proc says of one thread. */
struct task_stat {
	int32_t pid, tid, parent_pid;
	struct comm comm;
	bool exited;
};

struct process {
	int32_t pid;
	int32_t parent_pid;     /* of the process that forked it; -1 if unknown */
	struct process *parent; /* or NULL; of one that has left the table, only comm is of use */
	struct comm comm;       /* its first thread's */
	uint64_t born_ns, exec_ns; /* each is 0 if none was seen */
	bool is_from_other_thread; /* than its parent's first */
	unsigned references, running_threads;
	struct list threads;
	struct list notes; /* for the table's user, who must empty it in hooks.drop */
};

struct task {
	int32_t tid;
	struct comm comm;
	bool exited;
	uint8_t json_length; /* 0 if json does not hold the comm: it is too long, or not UTF-8 */
	char json[32];
	struct process *process; /* NULL if only the tid is known */
	uint64_t born_ns;        /* 0 if the fork was not seen */
	uint64_t changed_ns;     /* at its fork, or its latest exec or renaming */
	uint64_t asked_ns;       /* for the table's user: when /proc was last asked who this is */
	struct list sibling, exited_link;
	UT_hash_handle hh;
};

/* They are called only for a process that has notes. */
struct tasks_hooks {
	void (*fork)(const struct process *parent, struct process *child);
	void (*exec)(struct process *process);
	void (*drop)(struct process *process);
};

#define TASKS_RECENT 64

struct tasks {
	const struct tasks_hooks *hooks;
	bool (*exists)(int32_t pid); /* now, whatever the records say; or NULL */
	struct task *table;
	struct task *recent[TASKS_RECENT]; /* by tid, of those that have had a sample */
	struct list exited_lru;            /* oldest first */
	size_t exited_count;
};

void tasks_init(struct tasks *tasks, const struct tasks_hooks *hooks);

/* Forgets everything. */
void tasks_clear(struct tasks *tasks);

/* Takes FORK, EXIT, EXEC and RENAME, in time order, and ignores the rest. */
void tasks_apply(struct tasks *tasks, const struct sideband *record, uint64_t time_ns);

/*
 * Fills in what the records have left unknown, from a look at /proc that began at since_ns. Call
 * tasks_link_parent() once a batch is in, since a parent may come after its child.
 */
void tasks_learn(struct tasks *tasks, const struct task_stat *stat, uint64_t since_ns);
void tasks_link_parent(struct tasks *tasks, int32_t pid, uint64_t since_ns);

/*
 * Adds a task that is not in the table, of which only the tid is known. It is forgotten like one
 * that has exited. This change alone leaves pointers into the table valid.
 */
struct task *tasks_add_placeholder(struct tasks *tasks, int32_t tid);

static inline struct task *tasks_find(const struct tasks *tasks, int32_t tid)
{
	struct task *task;

	HASH_FIND(hh, tasks->table, &tid, sizeof(tid), task);
	return task;
}

/* The task, if tasks_find_busy() has just found it; or NULL. */
static inline struct task *tasks_recall(const struct tasks *tasks, int32_t tid)
{
	struct task *task = tasks->recent[(uint32_t)tid % TASKS_RECENT];

	return task && task->tid == tid ? task : NULL;
}

/* Like tasks_find(), but quicker for a task that is asked for again and again. */
static inline struct task *tasks_find_busy(struct tasks *tasks, int32_t tid)
{
	return tasks_recall(tasks, tid)
		       ?: (tasks->recent[(uint32_t)tid % TASKS_RECENT] = tasks_find(tasks, tid));
}

struct process *tasks_find_process(const struct tasks *tasks, int32_t pid);

/* Keeps the first COMM_MAX bytes, as the kernel does. */
struct comm comm_from(const char *text, size_t length);
