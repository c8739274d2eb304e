/* The inside of the witness. Only its own files and the inquiry's include this. */
#pragma once

#include "base/put.h"
#include "context/tasks.h"
#include "stream/witness.h"

struct witness {
	struct pump *pump;
	struct worker *reader;
	struct ksyms *ksyms;
	int proc_fd; /* or -1 */
	bool has_global_pids;

	struct tasks tasks;
	uint64_t blind_until_ns; /* records up to here are incomplete, so nothing is known */

	size_t errands;       /* given to the reader, and not done yet */
	uint64_t progress_ns; /* when the reader last finished one, or had none */

	struct roll_call *roll_call; /* the one of all tasks, while it is under way */
	uint64_t roll_call_ns;       /* when the last of those began */
	struct event *roll_call_timer;

	/* For a comm that no entry of the table holds ready. */
	struct task idle;
	char comm_json[PUT_STRING_MAX(COMM_MAX)];
};

/* Gives the reader a job, whose completion must call witness_errand_done(). */
void witness_send(struct witness *witness, struct job *job);
void witness_errand_done(struct witness *witness);

/* Whether the reader is free enough that a sample may give it an errand, or wait for one. */
bool witness_reader_keeps_up(const struct witness *witness);

/* Each sends the reader to find out from /proc who is who. */
void witness_call_roll(struct witness *witness);
void witness_ask_about(struct witness *witness, struct task *task);

/* The value of asked_ns while the answer is awaited. */
#define ASKING UINT64_MAX

/*
 * Sets *ret to the task that had tid at the sample's moment, or to NULL. Returns false if the
 * sample may wait and should.
 */
bool witness_find(struct witness *witness, const struct sample *sample, int32_t tid,
		  struct task **ret);

/* The same for the task that caused the sample. */
bool witness_find_cause(struct witness *witness, const struct sample *sample, struct task **ret);
