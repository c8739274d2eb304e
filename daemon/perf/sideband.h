/* Takes apart the kernel's records about tasks, mappings, cgroups, namespaces and its own code. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BUILD_ID_MAX 20

/* Namespaces, by inode number. Each is 0 if the kernel lacks that kind. */
struct namespaces {
	uint64_t users, pids, mounts;
};

/* A mapped file, as the kernel numbers it. The inode and the generation are 0 if unknown. */
struct file_id {
	uint32_t major, minor;
	uint64_t inode, generation;
};

enum sideband_kind {
	SIDEBAND_FORK, /* of a thread, or of a process if pid is tid */
	SIDEBAND_EXIT,
	SIDEBAND_EXEC,
	SIDEBAND_RENAME,
	SIDEBAND_MMAP,
	SIDEBAND_CGROUP,     /* one was created */
	SIDEBAND_NAMESPACES, /* after a fork, unshare() or setns() */
	SIDEBAND_CODE_ADDED, /* a BPF program or a trampoline */
	SIDEBAND_CODE_REMOVED,
};

/* Its pointers lead into the record. */
struct sideband {
	enum sideband_kind kind;
	int32_t pid, tid;
	int32_t parent_pid, parent_tid; /* FORK, EXIT */
	const char *name;               /* EXEC, RENAME: the comm; MMAP, CGROUP: the path; CODE */
	uint64_t start, end, offset;    /* MMAP, CODE */
	const uint8_t *build_id;
	size_t build_id_size;
	struct file_id file;  /* MMAP, unless it has a build id */
	bool may_be_chrooted; /* MMAP: for the caller to set, if the path may start at another root
			       */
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

/* Whether it maps a file whose path the kernel could not write. */
static inline bool sideband_lacks_path(const struct sideband *record)
{
	return strcmp(record->name, "//toolong") == 0 || strcmp(record->name, "//enomem") == 0;
}

/*
 * The length of a path without the kernel's " (deleted)". A record has that mark if the file was
 * deleted before it was mapped, and /proc if it was deleted at any time.
 */
size_t sideband_path_length(const char *path);
