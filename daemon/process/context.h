/* What is known about a sample beyond its own bytes: who caused it, whom it is about, and where. */
#pragma once

#include "process/cgroups.h"
#include "process/cmdline.h"
#include "process/proc_attrs.h"
#include "stack/stack.h"

/* A pointer is NULL where the value is unknown, or was not asked for. */
struct task_context {
	const struct blob *comm, *parent_comm, *exe;
	const struct cgroup *cgroup;
	struct cmdline cmdline;
	struct ids ids;
	int32_t ppid; /* or -1 */
	bool has_ids;
};

struct context {
	struct task_context task, subject;
	bool has_subject;    /* The event has the field that `subject` names. */
	int64_t subject_pid; /* or -1 */
	const struct stack *stack;
};

static inline bool task_context_equal(const struct task_context *a, const struct task_context *b)
{
	return a->comm == b->comm && a->parent_comm == b->parent_comm && a->exe == b->exe &&
	       a->cgroup == b->cgroup && a->cmdline.arguments == b->cmdline.arguments &&
	       a->cmdline.is_cut == b->cmdline.is_cut && a->ppid == b->ppid &&
	       a->has_ids == b->has_ids && memcmp(&a->ids, &b->ids, sizeof(a->ids)) == 0;
}

/*
 * A context borrows from the tracker's tables. To keep a copy, apply ref_keep() to all that it
 * points to, and later ref_drop(). Both return the size of those objects.
 */
size_t task_context_apply(const struct task_context *task, void (*apply)(const void *object));
size_t context_apply(const struct context *context, void (*apply)(const void *object));
