/*
 * Files that users control are parsed by helper programs, and never by the daemon. A helper reads
 * descriptor 0 and writes descriptor 1. It has no capabilities, and can open nothing. The daemon
 * must still check its output, as it would any other input.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/*
 * Starts the helper argv[0], which is looked for beside this program and then in pkglibexecdir.
 * Returns its pid. sandbox_stop() must follow.
 */
int sandbox_start(const char *const *argv, int input_fd, int output_fd, struct error *err);

/* Kills the helper if it still runs, and returns its wait status. */
int sandbox_stop(int pid);

struct sandbox_limits {
	unsigned seconds;
	size_t output_bytes;
};

/*
 * Runs a helper to its end, and appends its output. It blocks. Past a limit, it returns -ETIMEDOUT
 * or -E2BIG.
 */
int sandbox_run(const char *const *argv, int input_fd, struct sandbox_limits limits,
		struct text *output, struct error *err);

/*
 * A helper calls this before it reads any input. Afterwards it can use its descriptors, allocate
 * up to memory_bytes, and exit. Any other system call fails with EPERM.
 */
int sandbox_enter(size_t memory_bytes, struct error *err);
