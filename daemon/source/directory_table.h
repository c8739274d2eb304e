/*
 * The directories of a watched tree, by inode number: each with its name and its parent. Only those
 * that hold another directory are needed. One thread at a time may use a table.
 */
#pragma once

#include "base/table.h"
#include "common/span.h"
#include "source/watch_places.h"

#define DIRECTORIES_MAX 100000

struct directory_key {
	uint64_t device, inode;
};

/* A top has no parent in the table, and its name is its whole path within the file system. */
struct directory {
	UT_hash_handle hh;
	struct directory_key key;
	uint64_t parent; /* or 0 for a top */
	char name[];
};

/* All zeros is the empty one. */
struct directory_table {
	struct directory *all;
	bool is_complete; /* What it lacks is not in the tree. */
};

/* Blocks. Reads the tree into an empty table, as far as its limits allow. */
void directory_table_scan(struct directory_table *table, const struct watch_places *places);
void directory_table_clear(struct directory_table *table);

struct directory *directory_table_find(const struct directory_table *table,
				       struct directory_key key);

/* Adds or replaces a directory. If there is no room, the table is no longer complete. */
bool directory_table_put(struct directory_table *table, struct directory_key key, uint64_t parent,
			 struct span name);

/* Removes an empty directory; and one with all that lies below it. */
void directory_table_remove(struct directory_table *table, struct directory *directory);
void directory_table_remove_tree(struct directory_table *table, struct directory *directory);

/*
 * Writes the directory's path in front of `start`, and returns its beginning. Returns NULL if that
 * would lie before `buffer`, or a parent is missing.
 */
char *directory_table_prepend(const struct directory_table *table,
			      const struct directory *directory, const char *buffer, char *start);
