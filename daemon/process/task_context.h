/* Fills in the parts of a task's context that take more than one attribute to tell. */
#pragma once

#include "format/event_format.h"
#include "process/context.h"
#include "process/proc_query.h"

/* Sets id, parent_id, ppid and parent_comm. */
void describe_identity(struct proc_query *query, struct process *process, struct task_context *ret);

/* The name of uid, if the process is known to have the same /etc/passwd as the host; or NULL. */
const struct blob *describe_user(struct proc_query *query, struct process *process, uint32_t uid);

/* The same for a login, which it may have brought along from outside a container. */
const struct blob *describe_login_user(struct proc_query *query, struct process *process,
				       const struct login *login);

/* Returns NULL if the parent is unknown. *last keeps the result, and is reused if it is the same.
 */
const struct ancestors *describe_ancestors(struct proc_query *query, struct process *process,
					   struct ancestors **last);

/* For a sample of sched_process_exit. process may be NULL. */
struct process_end describe_end(struct proc_query *query, struct process *process,
				const struct event_format *format, const struct sample *sample);
