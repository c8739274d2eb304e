/*
 * Works out how a process ended. A kprobe gives the status as wait() will have it. No tracepoint
 * does, so without kprobes it follows from the calls of exit, the signals that were sent to the
 * process and taken by it, and the SIGCHLD that its parent gets. Does no I/O.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is an unknown one. */
struct exit_status {
	bool has_code, has_core; /* has_core: whether dumped_core is known */
	bool dumped_core;
	uint8_t code, signal;
};

/* A value that events have given. */
struct exit_clue {
	uint8_t value;
	bool is_set;
	bool is_ambiguous; /* They have given different ones. */
};

/* What has been seen of one process since its exec. All zeros is nothing. */
struct exit_clues {
	int32_t last_tid; /* The kprobe has given this and wait_status; or else it is 0. */
	int wait_status;

	struct exit_clue group_code, thread_code; /* passed to exit_group() and to exit() */
	struct exit_clue sent;                    /* the last signal that no thread has taken */
	struct exit_clue taken;                   /* one whose action was to end the process */
	bool took_sigkill; /* Each thread takes that, whatever has ended the process. */
	bool is_oom_victim;
	int notice; /* CLD_EXITED, CLD_KILLED or CLD_DUMPED; or 0 */
	uint64_t sent_ns, group_code_ns;
};

void exit_clues_note_call(struct exit_clues *clues, bool is_group, int64_t code, uint64_t time_ns);

/* On older kernels a signal counts as sent even if an earlier one is ending the process. */
void exit_clues_note_sent(struct exit_clues *clues, int signal, bool may_be_too_late,
			  uint64_t time_ns);
void exit_clues_note_taken(struct exit_clues *clues, int signal, bool has_default_action);

/* For a process whose last thread is exiting. Returns false if the notice would tell more. */
bool exit_clues_conclude(const struct exit_clues *clues, struct exit_status *ret);

/* Such as "SIGSEGV" or "SIG34". It holds until the next call. */
const char *exit_signal_name(unsigned signal);
