/* The program or library that a uprobe names. Nothing here reads what is in it. It blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Compare these with memcmp(). */
struct file_identity {
	uint64_t device, inode, size, modified_ns;
	uint64_t born_ns; /* Only this changes when an overlay copies a file up to another inode. */
};

struct program_file {
	int fd; /* O_PATH, or -1 */
	struct file_identity identity;
};

/*
 * name is an absolute path in root_fd, or the short name of a library or a program in one of the
 * usual directories. Returns -ENOENT if and only if there is no such file.
 */
int program_file_find(int root_fd, const char *name, struct program_file *ret, struct error *err);
void program_file_close(struct program_file *file);

/* Returns a descriptor that can be read. */
int program_file_open(const struct program_file *file, struct error *err);

/* Whether its bytes have changed since it was found. Being deleted or renamed changes none. */
bool program_file_is_overwritten(const struct program_file *file);

/* Has inotify_fd report when it is written, deleted or renamed. The watch ends with the file. */
void program_file_watch(const struct program_file *file, int inotify_fd);
