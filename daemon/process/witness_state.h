/* The inside of the witness. Only its own files and the inquiry's include this. */
#pragma once

#include "base/put.h"
#include "process/cgroupfs.h"
#include "process/cgroups.h"
#include "process/tasks.h"
#include "process/witness.h"

#define WITNESS_PROBES 9

struct witness_watcher {
	struct list link;
	void (*roll_called)(struct witness_watcher *watcher); /* the table has been filled afresh */
};

struct witness {
	struct drain *drain;
	struct worker *reader;
	struct ksyms *ksyms;
	int proc_fd; /* or -1 */
	bool has_global_pids;
	struct namespaces namespaces; /* the daemon's own */

	struct tasks tasks;
	uint64_t blind_until_ns; /* records up to here are incomplete, so nothing is known */

	size_t errands;      /* given to the reader, and not done yet */
	uint64_t awaited_ns; /* since when it has been wanted without finishing one, or 0 */
	uint64_t held_sample_ns, held_at_ns, quiet_until_ns;
	uint64_t delay_ns; /* that waiting for it has caused of late */

	struct roll_call *roll_call; /* the one of all tasks, while it is under way */
	uint64_t roll_call_ns;       /* when the last of those began */
	struct event *roll_call_timer;
	struct list watchers;

	struct cgroups cgroups;
	struct cgroupfs cgroupfs;     /* the reader's */
	unsigned cgroup_users, scans; /* the scans are those under way */
	uint64_t scan_ns;
	size_t scanned_bytes;
	bool misses_cgroupfs;

	/* The tracepoints of companions. The worker loads them before it opens the first. */
	struct event_format *probes[WITNESS_PROBES];
	size_t probe_count;
	bool hears_of_ids;

	struct task idle;
};

/* Gives the reader a job, whose completion must call witness_errand_done(). */
void witness_send(struct witness *witness, struct job *job);
void witness_errand_done(struct witness *witness);

/* Whether a sample for which an answer is on its way should be put off. */
bool witness_hold(struct witness *witness, const struct sample *sample);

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

bool witness_search_cause(struct witness *witness, const struct sample *sample, struct task **ret);

/* Whether task, which may be NULL, is known as it was at the sample's moment. */
static inline bool witness_vouches_for(const struct witness *witness, const struct task *task,
				       const struct sample *sample)
{
	return task && task->comm.known && task->changed_ns <= sample->time_ns &&
	       sample->time_ns > witness->blind_until_ns;
}

/* Like witness_find(), for the task that caused the sample. */
static inline bool witness_find_cause(struct witness *witness, const struct sample *sample,
				      struct task **ret)
{
	struct task *task = *ret = tasks_find_busy(&witness->tasks, sample->tid);

	return LIKELY(witness_vouches_for(witness, task, sample)) ||
	       witness_search_cause(witness, sample, ret);
}

/* The table of cgroups is kept from a need to its release. */
void witness_need_cgroups(struct witness *witness);
void witness_release_cgroups(struct witness *witness);
void witness_add_cgroup(struct witness *witness, const struct sideband *record);
void witness_scan_cgroups(struct witness *witness);

/* Sets *ret to the cgroup or to NULL. Returns true if a scan that may find it is under way. */
bool witness_find_cgroup(struct witness *witness, uint64_t id, const struct cgroup **ret);
