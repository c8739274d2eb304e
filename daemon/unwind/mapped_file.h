/* Opens the file behind a mapping, wherever it still is. It blocks, and reads nothing of the file.
 */
#pragma once

#include "stack/maps.h"

#define MAPPED_FILE_TASKS 5
/* Through the task's mappings; in the root of each task; in that of pid 1; in the daemon's own. */
#define MAPPED_FILE_PLACES (1 + MAPPED_FILE_TASKS + 2)

struct mapped_file {
	int proc_fd;
	struct mapping mapping;
	int32_t tids[MAPPED_FILE_TASKS]; /* A thread with the mapping, its process, ancestors. */
	uint64_t time_ns;                /* at which it had that mapping */
};

/*
 * Returns a descriptor of the regular file in one of the places, or a negative errno. If the
 * mapping has a build id, the caller must have that checked. Otherwise this is the mapped inode,
 * and *ret_version tells its contents from others that the inode has had.
 */
int mapped_file_open(const struct mapped_file *file, unsigned place, uint64_t *ret_version);
