/* The mounts that a mountinfo file lists, and paths below them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* In both paths, the root directory is the empty string. */
struct mount_entry {
	uint32_t id;
	uint32_t device; /* as the kernel's dev_t */
	char *root;      /* the directory of the file system that is mounted */
	char *point;
	uint32_t parent_id;
	char type[16]; /* of the file system, perhaps cut */
};

/* All zeros is the empty one. */
struct mount_list {
	struct mount_entry *entries;
	size_t count;
};

/* The entry's paths point into the line. Returns false if that is malformed. */
bool mount_entry_parse(char *line, struct mount_entry *ret);

/* Adds a copy. After a failure the list can only be cleared. */
int mount_list_add(struct mount_list *list, struct mount_entry entry);
void mount_list_clear(struct mount_list *list);

/* Replaces the list with what a mountinfo file holds now. A failure leaves it empty. */
int mount_list_read(FILE *file, struct mount_list *list);

/* If path is directory or lies below it, returns the rest: "" or "/...". Otherwise NULL. */
const char *path_below(const char *path, const char *directory);
