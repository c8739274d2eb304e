/* The threads that a `pid` scope covers, from /proc. Every call blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define THREAD_MAP_MAX 4096

/* A process, and the moment from which its children count. Times are clock ticks since boot. */
struct root_process {
	pid_t pid;
	uint64_t born_ticks, since_ticks;
};

struct thread_map {
	pid_t tids[THREAD_MAP_MAX]; /* sorted */
	size_t count;
};

/* Both return -ESRCH if the process is gone. */
int thread_map_find_root(pid_t pid, struct root_process *ret, struct error *err);

/* With descendants, it adds the children that were born since, and all of theirs. */
int thread_map_read(const struct root_process *root, bool descendants, struct thread_map *ret,
		    struct error *err);

/* Whether each thread of part is in threads. */
bool thread_map_includes(const struct thread_map *threads, const struct thread_map *part);
