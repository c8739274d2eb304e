/*
 * The host's threads and processes, from side-band records. It can tell who held a tid, and under
 * which name, at any time since tasks_trim(). Does no I/O and reads no clock.
 */
#pragma once

#include "base/blob.h"
#include "base/table.h"
#include "perf/sideband.h"
#include "process/history.h"

#define COMM_MAX 15
/* Further tasks stay unknown. */
#define TASKS_MAX 262144
/* A task causes samples after its exit record, so this many are remembered beyond it. */
#define TASKS_EXITED_MAX 1024
#define TASKS_RECENT 64
/* A process that has left the table is kept while it is among this many ancestors of another. */
#define ANCESTORS_MAX 32
/* Past this many of those, one that leaves forgets its own ancestors. */
#define TASKS_DEPARTED_MAX 32768

/* What /proc/PID/stat says of one thread. */
struct task_stat {
	int32_t pid, tid, parent_pid;
	char comm[COMM_MAX + 1];
	bool exited;
	uint32_t threads;
	uint64_t start_ticks; /* since the boot */
	uint64_t stack_start; /* or 0, unless each exec draws it at random */
};

/* No two processes of one boot have the same. Its pid is 0 if it is unknown. */
struct process_id {
	int32_t pid;
	uint32_t reuses;      /* of the pid, within the same tick */
	uint64_t start_ticks; /* as /proc has them, or a little later */
};

struct task {
	int32_t tid;
	bool exited;
	struct version comm;         /* a struct blob */
	struct process *process;     /* NULL for a placeholder, of which only the tid is known */
	uint64_t since_ns, until_ns; /* It is known to have held the tid between these. */
	uint64_t exit_ns;
	struct task *earlier, *later; /* other holders of the tid */
	struct list sibling, exited_link;
	UT_hash_handle hh;
};

struct process {
	struct task leader; /* its first thread */
	int32_t pid;
	int32_t parent_pid;        /* of the process that forked it; -1 if unknown */
	struct process *parent;    /* or NULL. It may have left the table. */
	uint64_t born_ns, exec_ns; /* Each is 0 if no record told of it. */
	uint64_t detached_ns; /* The last exec that is known to have cost it its perf events. */
	bool is_from_other_thread; /* It was not forked by its parent's first thread. */
	bool is_repaired;          /* It continues one that a loss of records ended. */
	unsigned references, running_threads;
	int32_t last_tid; /* of the EXIT record that left it without threads, or 0 */
	struct process_id id;
	uint64_t stack_start;  /* of its program, or 0 */
	struct blob *last_exe; /* once it has left the table */
	struct tasks *table;
	struct list threads;
	struct proc_info *info; /* For the table's user, who must free it in hooks.drop. */
};

struct tasks;

struct tasks_hooks {
	void (*fork)(struct tasks *tasks, struct process *child);
	void (*exec)(struct tasks *tasks, struct process *process);
	/* before, which has an info, is about to be extended across a loss, up to after. */
	void (*repair)(struct tasks *tasks, struct process *before, struct process *after,
		       bool has_same_program);
	void (*drop)(struct tasks *tasks, struct process *process);
};

struct tasks {
	const struct tasks_hooks *hooks;
	/* An exec has taken the process out of every `pid` scope. It may be NULL. */
	void (*on_detached)(void *userdata, const struct process *process);
	void *userdata;
	bool (*exists)(int32_t pid);       /* now, whatever the records say; or NULL */
	struct task *table;                /* the latest holder of each tid */
	struct task *recent[TASKS_RECENT]; /* A cache of it by tid, for tasks that have samples. */
	struct list exited_lru;            /* oldest first */
	size_t exited_count;
	/* Each lists first threads, by their exited_link. */
	struct list unrepaired; /* A loss has ended them, and a scan may yet find them. */
	struct list departed;   /* They have left the table, and are still needed. */
	size_t unrepaired_count, departed_count;
	bool needs_relinking; /* A repair has left children with the earlier entry of their parent.
			       */
	uint64_t
		boot_offset_ns; /* CLOCK_BOOTTIME less CLOCK_MONOTONIC. The table's user sets it. */
	struct history history;
	uint64_t complete_since_ns; /* Records before this may be missing. */
};

void tasks_init(struct tasks *tasks, const struct tasks_hooks *hooks);
void tasks_clear(struct tasks *tasks);

/* Takes FORK, EXIT, EXEC and RENAME, in time order, and ignores the rest. */
void tasks_apply(struct tasks *tasks, const struct sideband *record, uint64_t time_ns);

/*
 * Records between the two times were lost. Any task may have exec'd or passed its tid on, so all
 * end here. A process that tasks_learn() finds again gets its id and its ancestors back.
 */
void tasks_lose_records(struct tasks *tasks, uint64_t from_ns, uint64_t until_ns);

/* Frees what no sample from oldest_ns on can need. Nothing else frees a task or a process. */
void tasks_trim(struct tasks *tasks, uint64_t oldest_ns);

/*
 * Fills in what the records have left unknown, from a read of /proc that began at began_ns. Call
 * tasks_link_parent() once a batch is in, since a parent may come after its child, and then
 * tasks_end_batch(). is_complete says that it had all tasks.
 */
void tasks_learn(struct tasks *tasks, const struct task_stat *stat, uint64_t began_ns);
void tasks_link_parent(struct tasks *tasks, int32_t pid, uint64_t began_ns);
void tasks_end_batch(struct tasks *tasks, bool is_complete, uint64_t began_ns);

/* Adds a placeholder for a tid that has no holder. It is forgotten like a task that has exited. */
struct task *tasks_add_placeholder(struct tasks *tasks, int32_t tid);

/* The task that held the tid at that time, or NULL. */
struct task *tasks_find_at(struct tasks *tasks, int32_t tid, uint64_t time_ns);

/* These two find the present holder. */
struct task *tasks_find(struct tasks *tasks, int32_t tid);
struct process *tasks_find_process(struct tasks *tasks, int32_t pid);

/* A shortcut for the task that tasks_find_at() has just found. It may miss, and return NULL. */
static inline struct task *tasks_recall(const struct tasks *tasks, int32_t tid, uint64_t time_ns)
{
	struct task *task = tasks->recent[(uint32_t)tid % TASKS_RECENT];

	return task && task->tid == tid && task->comm.since_ns <= time_ns &&
			       time_ns < task->until_ns
		       ? task
		       : NULL;
}

/* How long ago the process was forked, or -1. For one that only /proc has shown it is up to a tick
 * too long. */
int64_t tasks_age_ns(const struct tasks *tasks, const struct process *process, uint64_t time_ns);

static inline bool process_id_equal(const struct process_id *a, const struct process_id *b)
{
	return a->pid == b->pid && a->start_ticks == b->start_ticks && a->reuses == b->reuses;
}

/* Such a process has only its id, its parent, and its last comm and exe. */
static inline bool process_has_left(const struct process *process)
{
	return list_empty(&process->threads);
}

/* The entry of its parent that covers that time, or NULL. */
struct process *process_parent_at(const struct process *process, uint64_t time_ns);

/* Ends a reference that was taken with references++. */
void process_release(struct process *process);
