/* Whom a process runs as, and how it numbers users and processes. */
#pragma once

#include <stdint.h>

struct ids {
	uint32_t uid, gid; /* the real ones */
	uint32_t euid;
};

/* Namespaces, by inode number. Each is 0 if the kernel lacks that kind. */
struct namespaces {
	uint64_t users, pids;
};
