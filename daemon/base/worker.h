/* Threads for calls that block, so that the event loop never makes them. */
#pragma once

#include <event2/event.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/list.h"

#define WORKER_THREADS_MAX 2

struct worker;

/* Embed one in the state that it works on. The submitter keeps it alive until done is called. */
struct job {
	struct list link;
	const void *queue;             /* Jobs with the same one run one at a time, in order. */
	void (*run)(struct job *job);  /* on the worker's thread */
	void (*done)(struct job *job); /* then on the loop; if NULL, run may free the job */
};

int worker_new(struct event_base *base, unsigned thread_count, struct worker **ret,
	       struct error *err);

/* Runs what is queued, completions and closes included, then ends the threads. */
void worker_free(struct worker *worker);

/* Waits that long at most for the worker to have no job left, and returns whether it has none. */
bool worker_await_idle(struct worker *worker, unsigned seconds);

/* A thread's id in this pid namespace. */
pid_t worker_tid(const struct worker *worker, unsigned thread);

/* Any thread may submit. */
void worker_submit(struct worker *worker, struct job *job);

/* The same, for a job that waits until no other job and no close does. */
void worker_submit_last(struct worker *worker, struct job *job);

/*
 * Closes fd when no job waits. The last close of a tracepoint holds a kernel lock for some 55 ms,
 * which every open needs, so closes must give way. Any thread may call this.
 */
void worker_close(struct worker *worker, int fd);

/* For a job that ran out of descriptors: makes the waiting closes now, and counts them. */
size_t worker_close_all(struct worker *worker);
