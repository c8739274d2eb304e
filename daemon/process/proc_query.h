/*
 * Looks tasks and their attributes up as they were at one moment. What the table lacks is read from
 * /proc in the background, and the same query then finds it. A result holds until the loop next
 * applies side-band records, unless it is shared.
 */
#pragma once

#include "process/tracker.h"

struct proc_query {
	struct tracker *tracker;
	struct proc_queue *queue; /* for its reads of /proc */
	uint64_t time_ns;
	bool is_pending; /* It is set when a read that may give a better result is under way. */
};

/* The task that held the tid, or NULL. */
struct task *proc_query_task(struct proc_query *query, int32_t tid);

/* Has /proc tell when the task started and who its parent is, if it still holds its tid. */
void proc_query_scan(struct proc_query *query, struct task *task);

/* Sets values[attr] for each wanted attribute, to NULL if it is unknown. process may be NULL. */
void proc_query_attrs(struct proc_query *query, struct process *process, unsigned wanted,
		      void **values);

/*
 * For a process whose PROC_IDS are unknown: derives them from the stack of its exec. Unless the
 * query is about that very exec, they must have been followed since.
 */
bool proc_query_exec_ids(struct proc_query *query, struct process *process, bool is_exec,
			 struct ids *ret);
