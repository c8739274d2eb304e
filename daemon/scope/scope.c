#include "scope/scope.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/mountinfo.h"
#include "base/service_manager.h"

/* How often a `pid` scope is opened afresh because a thread was born meanwhile. */
#define THREAD_MAP_TRIES 5

int scope_find(struct scope *scope, const struct spec *spec, bool may_wait, int inotify_fd,
	       struct error *err)
{
	*scope = (struct scope){ (pid_t)spec->pid, .has_cgroup = spec->cgroup || spec->unit,
				 .cgroup.fd = -1 };

	int r = scope->has_cgroup ? cgroup_scope_find(spec, inotify_fd, &scope->cgroup, err) : 0;

	return r == 0 || (r == -ENOENT && may_wait)
		       ? 0
		       : spec_locate(spec, spec->cgroup ? "cgroup" : "unit", r, err);
}

void scope_clear(struct scope *scope)
{
	cgroup_scope_clear(&scope->cgroup);
}

bool scope_has_moved(const struct scope *scope, const struct spec *spec, int inotify_fd)
{
	CLEANUP(scope_clear) struct scope now;
	struct error ignored;

	scope_find(&now, spec, true, inotify_fd, &ignored);
	watch_set_swap(scope->cgroup.watches, now.cgroup.watches);
	return now.cgroup.id != scope->cgroup.id;
}

static int open_root_of(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", pid);

	int fd = open(pid ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 ? fd : errno == ENOENT ? -ESRCH : -errno;
}

int scope_open_root(const struct scope *scope)
{
	if (!scope->has_cgroup)
		return open_root_of(scope->pid ?: is_system_service() || is_in_container() ? 1 : 0);

	pid_t pid = scope_is_waiting(scope) ? 0 : cgroup_scope_find_process(&scope->cgroup);

	return pid ? open_root_of(pid) : -ESRCH;
}

bool scope_equal(const struct scope *a, const struct scope *b)
{
	if (a->is_open_to_all || b->is_open_to_all)
		return a->is_open_to_all == b->is_open_to_all;
	return a->pid == b->pid && a->root.born_ticks == b->root.born_ticks &&
	       a->has_cgroup == b->has_cgroup && a->cgroup.id == b->cgroup.id;
}

bool scope_covers(const struct scope *scope, const struct scope *part)
{
	const char *path = scope->cgroup.path, *inner = part->cgroup.path;

	if (scope->pid)
		return scope_equal(scope, part) &&
		       scope->root.since_ticks <= part->root.since_ticks;
	return !scope->has_cgroup || scope_equal(scope, part) ||
	       (path && inner && *(path_below(inner, path) ?: ""));
}

/* A thread that is born while the others are being opened may inherit only some of the events. */
static int open_for_threads(struct scope *scope, const struct evlist_config *config,
			    struct evlist_target *target, struct worker *worker,
			    struct evlist **ret, struct error *err)
{
	CLEANUP(freep) struct thread_map *maps = malloc(2 * sizeof(*maps));
	bool is_first = !scope->root.pid;

	if (!maps)
		return error_no_memory(err);

	int r = is_first ? thread_map_find_root(scope->pid, &scope->root, err) : 0;

	target->from_exec &= is_first;
	for (int try = 0; r == 0 && try < THREAD_MAP_TRIES; try++) {
		evlist_free(TAKE(*ret));
		if ((r = thread_map_read(&scope->root, !is_first, &maps[0], err)) < 0)
			break;
		target->tids = maps[0].tids;
		target->tid_count = maps[0].count;
		r = evlist_open(config, target, worker, ret, err);
		if (r < 0 || thread_map_read(&scope->root, !is_first, &maps[1], NULL) < 0 ||
		    thread_map_includes(&maps[0], &maps[1]))
			return r;
	}
	return r ?: 1;
}

int scope_open_evlist(struct scope *scope, const struct evlist_config *config,
		      const struct cpuset *online, bool from_exec, struct worker *worker,
		      struct evlist **ret, struct error *err)
{
	struct evlist_target target = { online, .from_exec = from_exec,
					.cgroup_fd =
						scope->is_open_to_all ? -1 : scope->cgroup.fd };

	return scope->pid ? open_for_threads(scope, config, &target, worker, ret, err)
			  : evlist_open(config, &target, worker, ret, err);
}
