/* The cgroup hierarchy that perf works with, as a file system. Every call may block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

/* A walk leaves out the cgroups that come after this many bytes of paths. */
#define CGROUPFS_WALK_MAX_BYTES (8 * MIB)

struct cgroupfs {
	char *mount; /* the directory */
	char *root;  /* the cgroup that is mounted there, without a final slash: usually "" */
	bool is_v1;  /* the perf_event controller is bound to a v1 hierarchy, and this is it */
};

/* Returns -ENOENT if no such hierarchy is mounted. */
int cgroupfs_find(const char *mountinfo_path, struct cgroupfs *ret);

/* The same for this process's mounts. cgroup2 does not count while perf_event is bound to v1. */
int cgroupfs_find_own(struct cgroupfs *ret);
void cgroupfs_clear(struct cgroupfs *fs);

/* Visits each cgroup, parents first, with the id that samples give for it. False ends the walk. */
void cgroupfs_walk(const struct cgroupfs *fs,
		   bool (*visit)(void *userdata, uint64_t id, const char *path), void *userdata);

/* The id of the cgroup that the text of a /proc/PID/cgroup names, or 0 if that is gone. */
uint64_t cgroupfs_id_of_task(const struct cgroupfs *fs, const char *memberships);

/* Whether no other user may create cgroups in any directory above this one, which may be gone. */
bool cgroupfs_only_root_can_make(const struct cgroupfs *fs, const char *path);
