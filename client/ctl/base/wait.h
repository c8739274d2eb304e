/* Waiting that a signal can cut short, for the commands that run until they are stopped. */
#pragma once

#include <poll.h>

#include "ctl/base/ctl.h"

#define WAIT_FOREVER UINT64_MAX

/* The deadline that lies this far ahead, or WAIT_FOREVER for a duration of 0. */
#define wait_deadline(duration_ns) ((duration_ns) ? clock_mono_ns() + (duration_ns) : WAIT_FOREVER)

/*
 * From here on SIGINT, SIGTERM and SIGHUP ask the command to stop, and the same signal again ends
 * it at once. SIGCHLD and SIGWINCH only end a wait. SIGPIPE is ignored.
 */
void wait_catch_signals(void);

/* The signal that has asked the command to stop, or 0. */
int wait_stop_signal(void);

/* Whether that signal came from the terminal, which sends it to the whole process group. */
bool wait_stop_from_terminal(void);

/* Whether the process has been stopped and continued since the last call. */
bool wait_was_suspended(void);

/* Forgets the stop signal and catches the next one. This is for a signal that was passed on. */
void wait_clear_stop(void);

/*
 * Waits for poll() events on fd, or until other_fd is readable, or until a time of clock_mono_ns().
 * Either descriptor may be -1. It may return early. Returns the events that came on fd.
 */
short wait_for_either(int fd, short events, int other_fd, uint64_t deadline_ns);
#define wait_for(fd, events, deadline_ns) wait_for_either(fd, events, -1, deadline_ns)

/* From here on, the closing of standard output's pipe counts as the stop signal SIGPIPE. */
void wait_watch_output(void);
