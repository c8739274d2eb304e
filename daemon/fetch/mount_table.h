/* The host's mounts, which turn a path within a file system into an absolute one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/mountinfo.h"

struct mount_table;

/* Where a probe found a file. */
struct file_place {
	uint32_t device;
	const char *path; /* from the root of its file system */
	bool has_mount;
	uint32_t mount_id;
	bool mount_is_whole; /* The mount shows the root of the file system. */
};

/* The table of process 1, which all users share. Any thread may acquire and release it. */
int mount_table_acquire(struct mount_table **ret, struct error *err);
void mount_table_release(struct mount_table *table);

/* Where it is read from. Tests change it. */
extern const char *mount_table_file;

/*
 * Returns the mounts that stay for as long as the host runs, such as / and /proc, or NULL after the
 * last. A kernel filter cannot change, so it may rely on these alone. A file is shown through one
 * of them if it has that device, and either that mount or, for an entry without a root, any mount
 * of the whole file system or none.
 */
const struct mount_entry *mount_table_fixed(const struct mount_table *table, size_t index);

/*
 * Writes the absolute path, through the file's own mount if the host has that, and otherwise
 * through the host's widest mount that shows it. Returns false if there is none, or no room.
 * The table is first brought up to date, unless it was after time_ns.
 */
bool mount_table_resolve(struct mount_table *table, const struct file_place *place,
			 uint64_t time_ns, char *out, size_t size);
