/* Whose hits a subscription sees: all tasks, a process and its children, or a cgroup. It blocks. */
#pragma once

#include "perf/evlist.h"
#include "scope/cgroup_scope.h"
#include "scope/thread_map.h"

struct scope {
	pid_t pid;                  /* with `pid` */
	struct root_process root;   /* Its pid is 0 until the scope is first opened. */
	bool has_cgroup;            /* with `cgroup` or `unit` */
	struct cgroup_scope cgroup; /* Its id is 0 while there is no such cgroup. */
	/*
	 * With `unit`: its events are opened for all tasks, and the daemon tests each hit's cgroup.
	 * A unit's first exec comes too soon after its cgroup for events to be opened there.
	 */
	bool is_open_to_all;
};

/* What covers every task. */
#define SCOPE_HOST ((struct scope){ .cgroup.fd = -1 })

/*
 * Finds what the spec names now. A cgroup that may appear later is no error if may_wait. Errors are
 * located. scope_clear() follows, whatever the result.
 */
int scope_find(struct scope *scope, const struct spec *spec, bool may_wait, int inotify_fd,
	       struct error *err);
void scope_clear(struct scope *scope);

static inline bool scope_is_waiting(const struct scope *scope)
{
	return scope->has_cgroup && !scope->cgroup.id;
}

/* Whether its cgroup has come or gone since it was found. */
bool scope_has_moved(const struct scope *scope, const struct spec *spec, int inotify_fd);

/*
 * Returns an O_PATH descriptor of the root directory of one of its processes, or -ESRCH if it has
 * none. For SCOPE_HOST that is the host's root, and not the view from the daemon's unit or
 * container.
 */
int scope_open_root(const struct scope *scope);

/* Whether events that are opened for them see the same tasks. */
bool scope_equal(const struct scope *a, const struct scope *b);

/* Whether every task of part is sure to be in scope. */
bool scope_covers(const struct scope *scope, const struct scope *part);

/*
 * Opens an evlist for the scope's tasks. from_exec applies only the first time. Returns -ESRCH if
 * its process is gone, and 1 if a thread that was starting just then may have been missed.
 */
int scope_open_evlist(struct scope *scope, const struct evlist_config *config,
		      const struct cpuset *online, bool from_exec, struct worker *worker,
		      struct evlist **ret, struct error *err);
