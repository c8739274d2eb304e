/* What is known about a sample beyond its own bytes: who caused it, whom it is about, and where. */
#pragma once

#include "process/cgroups.h"
#include "process/cmdline.h"
#include "process/exit_status.h"
#include "process/proc_attrs.h"
#include "process/tasks.h"
#include "stack/stack.h"

/* From the parent up. */
struct ancestors {
	struct ref ref;
	size_t count;
	bool is_cut; /* There are more, or it is unknown whether there are. */
	struct ancestor {
		int32_t pid;
		const struct blob *comm, *exe;
	} items[];
};

/* The rest counts only with has_ended, which is for the exit of a process's last thread. */
struct process_end {
	bool has_ended;
	bool is_oom_kill;
	bool is_orphan; /* The process that forked it has ended before it. */
	struct exit_status status;
	int64_t runtime_ns; /* or -1 */
};

/* A pointer is NULL where the value is unknown, or was not asked for. */
struct task_context {
	const struct blob *comm, *parent_comm, *exe, *user, *login_user, *cwd;
	const struct cgroup *cgroup;
	const struct ancestors *ancestors;
	struct cmdline cmdline;
	struct process_id id, parent_id;
	struct process_end end;
	struct ids ids;
	struct login login;
	int32_t ppid; /* or -1 */
	bool has_ids, has_login;
};

struct context {
	struct task_context task, subject;
	bool has_subject;    /* The event has the field that `subject` names. */
	int64_t subject_pid; /* or -1 */
	const struct stack *stack;
};

/* A process ends only once, so such a context equals no other. */
static inline bool task_context_equal(const struct task_context *a, const struct task_context *b)
{
	return a->comm == b->comm && a->parent_comm == b->parent_comm && a->exe == b->exe &&
	       a->cgroup == b->cgroup && a->cmdline.arguments == b->cmdline.arguments &&
	       a->cmdline.is_cut == b->cmdline.is_cut && a->ppid == b->ppid &&
	       a->has_ids == b->has_ids && memcmp(&a->ids, &b->ids, sizeof(a->ids)) == 0 &&
	       a->user == b->user && a->login_user == b->login_user && a->cwd == b->cwd &&
	       a->ancestors == b->ancestors && process_id_equal(&a->id, &b->id) &&
	       process_id_equal(&a->parent_id, &b->parent_id) && a->has_login == b->has_login &&
	       memcmp(&a->login, &b->login, sizeof(a->login)) == 0 && !a->end.has_ended &&
	       !b->end.has_ended;
}

#define PROCESS_ID_TEXT_MAX sizeof("4294967295-18446744073709551615.4294967295")

/* Writes "PID-TICKS" or "PID-TICKS.REUSES" and returns out; or NULL, if it is unknown. */
const char *process_id_format(const struct process_id *id, char out[PROCESS_ID_TEXT_MAX]);

/*
 * A context borrows from the tracker's tables. To keep a copy, apply ref_keep() to all that it
 * points to, and later ref_drop(). Both return the size of those objects.
 */
size_t task_context_apply(const struct task_context *task, void (*apply)(const void *object));
size_t context_apply(const struct context *context, void (*apply)(const void *object));
