/*
 * Gives the path of a file at any depth. A probe cannot loop, so it records only a file's last few
 * names, and the inode numbers of its nearest ancestors. If the names do not reach the root, a
 * table of the watched tree's directories has the rest. The table follows each mkdir, rmdir and
 * rename in the order of the stream, so a path is that of the hit's own moment.
 */
#pragma once

#include <stdatomic.h>

#include "source/directory_table.h"

/* As many names as fit in the kernel's limit on an argument of a probe. */
#define CHAIN_NAMES 8
#define CHAIN_INODES 5
#define WATCH_PATH_BYTES_MAX (16 * KIB)

/* A file, its parent, and so on. The root is called "/" and is its own parent. */
struct dentry_chain {
	uint32_t device;
	struct span names[CHAIN_NAMES];
	uint64_t inodes[CHAIN_INODES]; /* The first is 0 if the file does not exist yet. */
};

enum chain_verdict {
	CHAIN_WHOLE,
	CHAIN_OUTSIDE, /* Only its last names are known, and it is not in the tree. */
	CHAIN_UNSURE,  /* Only its last names are known, and it may be in the tree. */
};

struct chain_path {
	enum chain_verdict verdict;
	const char *within; /* from the root of its file system, or just the last names */
	char buffer[WATCH_PATH_BYTES_MAX];
};

/* It starts as all zeros with `places`, and is then distrusted. Unless a function says otherwise,
 * it is the loop's. */
struct watch_index {
	const struct watch_places *places;
	struct directory_table table;
	uint64_t moved_ns; /* when a directory of the tree last moved, or may have */
	bool awaits_scan;
	struct directory_table recent; /* those that got a subdirectory while it did */

	/* The loop asks for a scan, and the worker hands it back. */
	atomic_bool wants_scan;
	_Atomic(struct finished_scan *) scan;
	uint64_t next_scan_ns; /* This and the next are the worker's. */
	bool has_warned;
};

/* Any thread, once the others have done with it. */
void watch_index_clear(struct watch_index *index);

/* Worker. Reads the tree again if the loop has asked for that. */
void watch_index_scan(struct watch_index *index);

/* Takes over the table of an index that has seen every hit so far. The worker must be idle. */
void watch_index_inherit(struct watch_index *index, struct watch_index *from);

/* Call this first for each hit. It takes over a scan that had ended by then. */
void watch_index_advance(struct watch_index *index, uint64_t time_ns);

void watch_index_resolve(struct watch_index *index, const struct dentry_chain *chain,
			 struct chain_path *ret);

/* Each of these is told of a directory. `to` is its new name, and need not have its inode. */
void watch_index_created(struct watch_index *index, const struct dentry_chain *chain);
void watch_index_removed(struct watch_index *index, const struct dentry_chain *chain,
			 uint64_t time_ns);
void watch_index_moved(struct watch_index *index, const struct dentry_chain *from,
		       const struct dentry_chain *to, uint64_t time_ns);

/* A change up to time_ns may have been missed, so the table is forgotten until the next scan. */
void watch_index_distrust(struct watch_index *index, uint64_t time_ns);
