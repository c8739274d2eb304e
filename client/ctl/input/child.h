/* A command that is held just before its exec, so that a trace can be set up around it. */
#pragma once

#include "ctl/base/ctl.h"

struct child {
	pid_t pid;      /* 0 while there is none, and once it has been reaped */
	int release_fd; /* open while it is held */
	int status;     /* as a shell would give it, once it has been reaped */
};

/* Call it before changing any signal's handling, which the command would inherit. */
int child_hold(struct child *child, char **argv);

void child_release(struct child *child);

/*
 * Returns whether the command has ended. A request to stop is passed on to the command, and then
 * withdrawn: the command decides.
 */
bool child_has_ended(struct child *child);

/* Waits for the end. A command that was never released ends without having run. */
void child_finish(struct child *child);
