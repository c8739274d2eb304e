/* Takes apart the kernel's records about tasks, mappings, cgroups and namespaces. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUILD_ID_MAX 20

/* Namespaces, by inode number. Each is 0 if the kernel lacks that kind. */
struct namespaces {
	uint64_t users, pids;
};

enum sideband_kind {
	SIDEBAND_FORK, /* of a thread, or of a process if pid is tid */
	SIDEBAND_EXIT,
	SIDEBAND_EXEC,
	SIDEBAND_RENAME,
	SIDEBAND_MMAP,
	SIDEBAND_CGROUP,     /* one was created */
	SIDEBAND_NAMESPACES, /* after a fork, unshare() or setns() */
};

/* Its pointers lead into the record. */
struct sideband {
	enum sideband_kind kind;
	int32_t pid, tid;
	int32_t parent_pid, parent_tid; /* FORK, EXIT */
	const char *name;               /* EXEC, RENAME: the comm; MMAP, CGROUP: the path */
	uint64_t start, end, offset;    /* MMAP */
	const uint8_t *build_id;
	size_t build_id_size;
	uint64_t cgroup_id;
	struct namespaces namespaces;
};

/* Returns false for a record of another type, or one that is malformed. */
bool sideband_parse(const struct perf_event_header *record, struct sideband *ret);

/* The kernel calls other mappings //anon, [stack] and the like. */
static inline bool sideband_maps_file(const struct sideband *record)
{
	return record->name[0] == '/' && record->name[1] != '/';
}
