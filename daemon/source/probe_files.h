/*
 * kprobe_events and uprobe_events, which all of the host's tracing tools share. A daemon's lines
 * are in a group of its own, "tracepointd_PID_TOKEN". For as long as it lives, it holds a lock on
 * byte TOKEN of each file. All mounts of tracefs have the same inodes, so the lock tells a live
 * daemon's group from a dead one's, whatever namespaces they are in.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum probe_type {
	PROBE_KERNEL,
	PROBE_USER,
	PROBE_TYPE_COUNT,
};

struct probe_files {
	int fds[PROBE_TYPE_COUNT]; /* or why the file cannot be written, as a negative errno */
	uint64_t token;
	char group[48];
};

/* Opens and locks the files that it can. probe_files_check() says why it could not. */
void probe_files_open(struct probe_files *files, int tracefs_fd);
void probe_files_close(struct probe_files *files);
int probe_files_check(const struct probe_files *files, enum probe_type type, struct error *err);

/* Appends one line. Returns the kernel's errno. */
int probe_file_write(int fd, const char *line);

/* Returns -EBUSY while the event is open. One that does not exist is no error. */
int probe_file_remove(int fd, const char *group, const char *event);

/*
 * Removes the events of each daemon's group that is not locked through another open file than
 * these, and is not files->group. Returns how many of them are left because they are open.
 */
unsigned probe_files_remove_stale(const struct probe_files *files);
