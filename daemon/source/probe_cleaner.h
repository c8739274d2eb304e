/*
 * Probes outlive the process that defined them. So while a daemon has any, a small child waits for
 * its end, and removes what a crash or a SIGKILL has left.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "source/probe_files.h"

/* The child is the daemon's own program, started with this as argv[0]. */
#define PROBE_CLEANER_NAME "probe-cleaner"

/* All zeros while none runs. */
struct probe_cleaner {
	pid_t pid;
	int pipe_fd;
};

/* Does nothing if it runs already. Returns a negative errno. */
int probe_cleaner_start(struct probe_cleaner *cleaner, const struct probe_files *files);

/* With has_work, it is left to remove the remaining probes. Otherwise it is ended and reaped. */
void probe_cleaner_stop(struct probe_cleaner *cleaner, bool has_work);

/* The child's main(). */
int probe_cleaner_main(void);

/* Removes the probes of dead daemons, and waits for any that are open. Returns how many remain. */
unsigned probe_cleaner_run(const struct probe_files *files);
