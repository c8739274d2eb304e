/*
 * Runs jobs that read /proc, on the threads that are kept for that. Each subscription has a queue
 * of its own, which takes at most one thread, so one read that hangs holds up no other
 * subscription.
 */
#pragma once

#include "base/ref.h"
#include "base/worker.h"
#include "perf/drain.h"

#define PROC_THREADS 2
/* A queue that finishes no job for this long counts as stuck. */
#define PROC_STUCK_NS DRAIN_WAIT_MAX_NS

struct proc_queue {
	struct ref ref;
	struct worker *worker;
	struct drain *drain;
	size_t jobs;         /* that are not done yet */
	uint64_t awaited_ns; /* Since when it has been waited for without finishing a job, or 0. */
};

struct proc_job {
	struct job job;
	struct proc_queue *queue;
	void (*done)(struct proc_job *job);
};

/* Returns NULL without memory. */
struct proc_queue *proc_queue_new(struct worker *worker, struct drain *drain);

/*
 * Loop. done is called on the loop, once all the side-band records so far have been applied. So the
 * tables then show any change that happened before or during the job.
 */
void proc_queue_submit(struct proc_queue *queue, struct proc_job *job, void (*run)(struct job *job),
		       void (*done)(struct proc_job *job));

/* Loop. Whether the queue moves quickly enough that one may add a job, or wait for one. */
bool proc_queue_keeps_up(struct proc_queue *queue);
