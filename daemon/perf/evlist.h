/*
 * A set of kernel events with a ring on each CPU. What it watches never changes: a change opens a
 * new feed and switches over to it. Calls are marked with the thread that makes them.
 *
 *	worker: feed_open()      nothing is enabled, so giving up here disturbs nothing
 *	loop:   feed_attach(), feed_hold()
 *	worker: feed_switch()    starts one feed, stops another, or both
 *	loop:   feed_finish()    for a stopped feed, once stream time has passed the switch
 *	loop:   feed_release()
 *	loop:   feed_detach()
 *	worker: feed_free()
 */
#pragma once

#include <sys/types.h>

#include "base/cpuset.h"
#include "base/worker.h"
#include "perf/drain.h"
#include "perf/sample.h"

/* The stack pointer's number in asm/perf_regs.h. Without it there are no copies of stacks. */
#if defined(__x86_64__) || defined(__i386__)
#define FEED_STACK_REGISTER 7
#elif defined(__aarch64__)
#define FEED_STACK_REGISTER 31
#endif

struct feed;

enum feed_event_kind {
	FEED_TRACEPOINT,
	FEED_CPU_CLOCK, /* a sample every `period` nanoseconds of CPU time */
	FEED_TASKS,     /* the records FORK, EXIT, COMM and, where the kernel has it, CGROUP */
	FEED_MAPS,      /* the record MMAP2, for executable mappings; also FORK, EXIT and COMM */
	FEED_SPACES,    /* the record NAMESPACES; also FORK and EXIT */
};

struct feed_event {
	const char *name;
	enum feed_event_kind kind;
	uint32_t id;        /* the tracepoint's */
	const char *filter; /* in the kernel's syntax, or NULL */
	bool is_end;        /* tells apart two events of one tracepoint, and takes no stacks */
	bool unscoped;      /* opened for every task on every online CPU */
	bool optional;      /* left out, with a warning, if the kernel keeps it from perf */
	bool weighted;      /* a hit adds more than one to its counter */
	bool no_stack_copy; /* it does without user_stack_bytes */
	bool build_ids;     /* in MMAP2 records, where the kernel has them */
	bool prompt;        /* in a passive feed: its hits ring a bell, see feed_arm() */
};

struct feed_scope {
	struct cpuset cpus;
	const pid_t *tids; /* these threads and what they start later; or none, for all */
	size_t tid_count;
	bool from_exec; /* the threads' events start at their next exec */
	int cgroup_fd;  /* or -1 */
};

struct feed_spec {
	const struct feed_event *events;
	size_t event_count;
	const struct cpuset *online;
	const struct feed_scope *scope;

	size_t ring_bytes; /* on each CPU; 0 only counts */
	uint64_t period;   /* one sample in this many; 0 is the same as 1 */
	bool passive;      /* its records are delivered along with others', and wake nobody */

	/* Extras in each sample. */
	bool kernel_stack, user_stack, cgroup;
	uint32_t user_stack_bytes; /* a copy of the stack itself; 0 where the CPU type lacks it */
};

enum feed_loss_cause {
	FEED_RING_FULL,
	FEED_THROTTLED,
	FEED_UNDECODABLE,
};

/* It is reported, in stream time, no later than its first lost record would have been. */
struct feed_loss {
	enum feed_loss_cause cause;
	uint64_t count;
	uint64_t until_ns; /* none of the lost records is newer */
};

/* Any of these may be NULL. None may attach or detach a feed. */
struct feed_handler {
	/* If sample->has_room, returning false puts it and all later records off: see pump.h. */
	bool (*sample)(void *userdata, const struct sample *sample);
	/* A side-band record: 8-byte aligned, and ending in SAMPLE_TRAILER_BYTES. */
	void (*record)(void *userdata, const struct perf_event_header *record, uint64_t time_ns);
	void (*loss)(void *userdata, const struct feed_loss *loss);
	/* At the release of a feed that was not running before. */
	void (*started)(void *userdata);
	/* A prompt event has just had a hit, which feed_peek() can show. */
	void (*rung)(void *userdata);
};

/* Worker. Keeps no pointer into spec. A CPU that has just gone offline is left out. */
int feed_open(const struct feed_spec *spec, struct worker *worker, struct feed **ret,
	      struct error *err);

/* Worker. Frees the rings at once, and leaves the descriptors to worker_close(). */
void feed_free(struct feed *feed);

/* Loop. */
int feed_attach(struct feed *feed, struct pump *pump, struct error *err);
void feed_set_handler(struct feed *feed, const struct feed_handler *handler, void *userdata);
void feed_detach(struct feed *feed);

/*
 * Loop. Between these the worker may switch the feed. With replaces, a hit that both feeds record
 * is delivered once; both must then watch the same tasks, through rings or both without. Release
 * this feed no earlier than feed_finish() of the other, and before that one is freed.
 */
void feed_hold(struct feed *feed, struct feed *replaces);
void feed_release(struct feed *feed);

/*
 * Worker. Stops from and starts to; either may be NULL. Returns false if a hit may have been
 * missed or counted twice on the way from one to the other.
 */
bool feed_switch(struct feed *from, struct feed *to);

/* Loop. While a feed is throttled the kernel counts its hits as lost, at no cost to the daemon. */
void feed_throttle(struct feed *feed, bool throttled);

/* Loop. Reports the losses of a throttled feed so far. */
void feed_report_losses(struct feed *feed);

/* Loop. Delivers all that is left of a stopped feed, losses included. */
void feed_finish(struct feed *feed);

/*
 * Loop, also during a delivery. Looks ahead of stream time: shows viewer the samples and records
 * that wait in the passive feeds whose handlers have owner as their userdata. They come in no
 * particular order, and stay where they are. Returns false if some may have been lost.
 */
bool feed_peek(struct pump *pump, const void *owner, const struct feed_handler *viewer,
	       void *userdata);

/* Loop. In the passive feeds of owner, the next prompt hit on each CPU calls `rung` at once. */
void feed_arm(struct pump *pump, const void *owner);

/* Loop. For a feed that only counts: reports each CPU's hits since the last call. */
void feed_read_counts(struct feed *feed, void (*add)(void *userdata, int cpu, uint64_t hits),
		      void *userdata);

/* Loop. Whether it has been started and released, and not stopped since. */
bool feed_is_running(const struct feed *feed);

/* The CPUs that it is open on, and the size of each one's ring. */
const struct cpuset *feed_cpus(const struct feed *feed);
size_t feed_ring_bytes(const struct feed *feed);
