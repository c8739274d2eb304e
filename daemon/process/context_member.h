/*
 * The members of a task's context by name, as `keep` and `by` read them. The same table serves the
 * task that caused a hit and, after "subject.", the one that it is about.
 */
#pragma once

#include "base/suggest.h"
#include "process/context.h"

/* All zeros is an unknown value. A text that a getter has to make up holds until its next call. */
struct member_value {
	bool is_known;
	int64_t number;
	const char *text;
};

struct context_member {
	const char *name; /* its path in a record, such as "process.uid" */
	unsigned context; /* the CONTEXT_* that fills it */
	enum {
		MEMBER_IS_NUMBER, /* A boolean is 0 or 1. */
		MEMBER_IS_TEXT,
	} type;
	struct member_value (*get)(const struct task_context *task);

	/*
	 * A list, such as "process.ancestors.comm", has these in place of get. `keep` tests each of
	 * its items, and `by` refuses it.
	 */
	size_t (*count)(const struct task_context *task);
	struct member_value (*get_item)(const struct task_context *task, size_t index);
};

/*
 * Finds a member by its name or its short name (common/member_name.h), in any case. If there is
 * none, it offers near the names that there are.
 */
const struct context_member *context_member_find(const char *name, struct suggestion *near);
