/* Finds the cgroup that `cgroup` or `unit` names. It blocks. */
#pragma once

#include <sys/types.h>

#include "config/spec.h"
#include "scope/watch_set.h"

struct cgroup_scope {
	int fd;      /* of its directory, or -1 */
	char *path;  /* of the same */
	uint64_t id; /* a cgroup that is made again gets another */
	struct watch_set *watches;
	char *unit; /* With `unit`: its full name, past any alias, also while it has no cgroup. */
};

/*
 * Returns -ENOENT if it does not exist now. Either way, inotify_fd then reports each change that
 * could give another result, until cgroup_scope_clear().
 */
int cgroup_scope_find(const struct spec *spec, int inotify_fd, struct cgroup_scope *ret,
		      struct error *err);
void cgroup_scope_clear(struct cgroup_scope *scope);

/* Refuses a `cgroup` or a `unit` that no host can have. Does no I/O. */
int cgroup_scope_check(const struct spec *spec, struct error *err);

/* Whether a cgroup of that path is the unit's, now or at any other time, or lies below it. */
bool cgroup_scope_has_path(const struct cgroup_scope *scope, const char *path);

/* The first process in the cgroup or, if it has none, in one below it. Returns 0 if none has. */
pid_t cgroup_scope_find_process(const struct cgroup_scope *cgroup);
