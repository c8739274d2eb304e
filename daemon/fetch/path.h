/*
 * path(). A probe cannot loop, so it fetches a fixed number of names, from the file's own upward,
 * and the device and the mount. The daemon puts them together.
 */
#pragma once

#include "fetch/plan.h"

/* A path takes at most this much, with its NUL. */
#define PATH_BYTES_MAX 4096

enum path_result {
	PATH_NONE, /* It could not be read, or the file is a socket, a pipe or the like. */
	PATH_WHOLE,
	PATH_CUT,
};

/* Writes the path, from a record in which each string that could not be read has no bytes. */
enum path_result path_assemble(const struct fetch_plan *plan, const struct path_arguments *path,
			       const void *raw, size_t size, uint64_t time_ns,
			       char out[PATH_BYTES_MAX]);

/*
 * Writes a kernel filter about lying below directory, which is "" for the root. It is true of each
 * file that may lie there or, with `surely`, only of files that do.
 */
void path_write_test(const struct fetch_plan *plan, const struct path_arguments *path,
		     const char *directory, bool surely, struct text *out);
