/* The task, the context and the stack of an event, for people. */
#pragma once

#include "ctl/view/event.h"

/* Appends "comm[pid]", or "comm[pid/tid]" for a further thread. */
void context_put_task(struct line *line, struct json_span comm, struct json_span pid,
		      struct json_span tid);

/* Appends " name=duration", for a member whose name ends in _ns, and otherwise " name=value". */
void context_put_member(struct line *line, struct json_span name, struct json_span value);

/* Appends how the process ended, if `process` says so, and takes those members. */
void context_put_exit(struct line *line, struct members *process);

/* Appends what is worth reading of a task's context. `program` has been shown, or is SPAN_NONE. */
void context_put_brief(struct line *line, struct members *process, struct json_span cgroup,
		       struct json_span program);

/* Appends every member of `process` and of `cgroup`, each on a line of its own with this label. */
void context_put_all(struct line *line, const char *label, struct json_span process,
		     struct json_span cgroup);

void context_put_stack(struct line *line, const struct event *event, bool is_verbose);
