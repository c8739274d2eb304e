/*
 * A probe sees a file as a device and a path within that file system, whichever mount, link or
 * namespace led to it. These are the places, in those terms, that make up a watched path.
 * In every path here, the root directory is the empty string.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define WATCH_PLACES_MAX 128

/* What an inode number says about a directory of the file system. */
enum inode_numbers {
	INODES_UNSTABLE, /* Nothing: it may change, or another host may move the directory. */
	INODES_SHARED,   /* A snapshot has the same numbers. */
	INODES_UNIQUE,
};

struct watch_place {
	uint32_t device;
	enum inode_numbers inodes;
	char *within; /* from the root of its file system */
	char *path;   /* as the host sees it */
	size_t mount_point_length;
};

/* The watched path comes first, and then each mount below it. All zeros can be cleared. */
struct watch_places {
	struct watch_place list[WATCH_PLACES_MAX];
	size_t count;
	bool exists;
};

/* Opens the root directory of process 1, or returns a negative errno. */
int watch_places_open_root(void);

/* Blocks, and is for one thread at a time. The path need not exist. */
int watch_places_find(const char *path, struct watch_places *ret, struct error *err);
void watch_places_clear(struct watch_places *places);

/* A number that changes with the places. */
uint64_t watch_places_hash(const struct watch_places *places);

/* Writes the host's path of a file. Returns false unless it is at or below the watched path. */
bool watch_places_locate(const struct watch_places *places, uint32_t device, const char *within,
			 char *out, size_t size);

/* Whether a file is at or below one of the places; whether it is a directory above one. */
bool watch_places_hold(const struct watch_places *places, uint32_t device, const char *within);
bool watch_places_lie_below(const struct watch_places *places, uint32_t device, const char *within);
