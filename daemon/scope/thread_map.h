/* The threads that a `pid` scope covers, from /proc. Every call blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define FAMILY_THREADS_MAX 4096

/* A process, and the moment from which its children count. Times are clock ticks since boot. */
struct founder {
	pid_t pid;
	uint64_t born_ticks, since_ticks;
};

struct family {
	pid_t tids[FAMILY_THREADS_MAX]; /* sorted */
	size_t count;
};

/* Both return -ESRCH if the process is gone. */
int family_found(pid_t pid, struct founder *ret, struct error *err);

/* With descendants, it adds the children that were born since, and all of theirs. */
int family_list(const struct founder *founder, bool descendants, struct family *ret,
		struct error *err);

/* Whether each thread of part is in family. */
bool family_includes(const struct family *family, const struct family *part);
