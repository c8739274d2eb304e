/*
 * Finds the file that a user frame was mapped from. The frame's path proves nothing: it may be a
 * path in a container, and the file may have changed since. Proof is the build id, or else the
 * device, inode and generation of a file that has not changed since the event.
 */
#pragma once

#include <sys/stat.h>

#include "ctl/base/value.h"

/* Returns a descriptor of the frame's file, or -1. host is that of the event, or "". */
int mapped_file_open(json_object *frame, json_object *event, const char *host);

/* Returns a descriptor of the separate debug file that belongs to the frame's file, or -1. */
int mapped_file_open_debug(int fd, json_object *frame, json_object *event);

/* Files are looked for in this directory first. */
void mapped_file_set_directory(const char *directory);

/* The path comes from a record, and opening a device or a FIFO can act or block. flags may be 0. */
int mapped_file_open_regular(const char *path, int flags);

/* Whether an event's host, which may be "", is this machine. */
bool mapped_file_is_local(const char *host);

/* For a file known by its inode: whether its contents are still those of the event's time and host.
 */
bool mapped_file_is_unchanged(const struct stat *info, json_object *event, const char *host);
