/*
 * A set of kernel events with a ring on each CPU. What it watches never changes: a change opens a
 * new evlist and switches over to it. Calls are marked with the thread that makes them.
 *
 *	worker: evlist_open()      nothing is enabled, so giving up here disturbs nothing
 *	loop:   evlist_attach(), evlist_hold()
 *	worker: evlist_switch()    starts one evlist, stops another, or both
 *	loop:   evlist_finish()    for a stopped evlist, once stream time has passed the switch
 *	loop:   evlist_release()
 *	loop:   evlist_detach()
 *	worker: evlist_free()
 */
#pragma once

#include <sys/types.h>

#include "base/cpuset.h"
#include "base/worker.h"
#include "perf/drain.h"
#include "perf/sample.h"

/* The stack pointer's number in asm/perf_regs.h. Without it there are no copies of stacks. */
#if defined(__x86_64__) || defined(__i386__)
#define EVLIST_STACK_REGISTER 7
#elif defined(__aarch64__)
#define EVLIST_STACK_REGISTER 31
#endif

struct evlist;

enum evsel_kind {
	EVLIST_TRACEPOINT,
	EVLIST_CPU_CLOCK,  /* a sample every `period` nanoseconds of CPU time */
	EVLIST_TASKS,      /* the records FORK, EXIT, COMM and, where the kernel has it, CGROUP */
	EVLIST_MAPS,       /* the record MMAP2, for executable mappings; also FORK, EXIT and COMM */
	EVLIST_NAMESPACES, /* the record NAMESPACES; also FORK and EXIT */
};

struct evsel {
	const char *name;
	enum evsel_kind kind;
	uint32_t id;        /* the tracepoint's */
	const char *filter; /* in the kernel's syntax, or NULL */
	bool is_end;        /* tells apart two events of one tracepoint, and takes no stacks */
	bool unscoped;      /* opened for every task on every online CPU */
	bool optional;      /* left out, with a warning, if the kernel keeps it from perf */
	bool weighted;      /* a hit adds more than one to its counter */
	bool no_stack_copy; /* it does without user_stack_bytes */
	bool build_ids;     /* in MMAP2 records, where the kernel has them */
	bool prompt; /* in a passive evlist: its hits ring a wake-up event, see evlist_arm() */
};

struct evlist_target {
	struct cpuset cpus;
	const pid_t *tids; /* these threads and what they start later; or none, for all */
	size_t tid_count;
	bool from_exec; /* the threads' events start at their next exec */
	int cgroup_fd;  /* or -1 */
};

struct evlist_config {
	const struct evsel *events;
	size_t event_count;
	const struct cpuset *online;
	const struct evlist_target *scope;

	size_t ring_bytes; /* on each CPU; 0 only counts */
	uint64_t period;   /* one sample in this many; 0 is the same as 1 */
	bool passive;      /* its records are delivered along with others', and wake nobody */

	/* Extras in each sample. */
	bool kernel_stack, user_stack, cgroup;
	uint32_t user_stack_bytes; /* a copy of the stack itself; 0 where the CPU type lacks it */
};

enum evlist_loss_cause {
	EVLIST_RING_FULL,
	EVLIST_THROTTLED,
	EVLIST_UNDECODABLE,
};

/* It is reported, in stream time, no later than its first lost record would have been. */
struct evlist_loss {
	enum evlist_loss_cause cause;
	uint64_t count;
	uint64_t until_ns; /* none of the lost records is newer */
};

/* Any of these may be NULL. None may attach or detach an evlist. */
struct evlist_handler {
	/* If sample->has_room, returning false puts it and all later records off: see drain.h. */
	bool (*sample)(void *userdata, const struct sample *sample);
	/* A side-band record: 8-byte aligned, and ending in SAMPLE_TRAILER_BYTES. */
	void (*record)(void *userdata, const struct perf_event_header *record, uint64_t time_ns);
	void (*loss)(void *userdata, const struct evlist_loss *loss);
	/* At the release of an evlist that was not running before. */
	void (*started)(void *userdata);
	/* A prompt event has just had a hit, which evlist_peek() can show. */
	void (*rung)(void *userdata);
};

/* Worker. Keeps no pointer into spec. A CPU that has just gone offline is left out. */
int evlist_open(const struct evlist_config *spec, struct worker *worker, struct evlist **ret,
		struct error *err);

/* Worker. Frees the rings at once, and leaves the descriptors to worker_close(). */
void evlist_free(struct evlist *evlist);

/* Loop. */
int evlist_attach(struct evlist *evlist, struct drain *drain, struct error *err);
void evlist_set_handler(struct evlist *evlist, const struct evlist_handler *handler,
			void *userdata);
void evlist_detach(struct evlist *evlist);

/*
 * Loop. Between these the worker may switch the evlist. With replaces, a hit that both evlists
 * record is delivered once; both must then watch the same tasks, through rings or both without.
 * Release this evlist no earlier than evlist_finish() of the other, and before that one is freed.
 */
void evlist_hold(struct evlist *evlist, struct evlist *replaces);
void evlist_release(struct evlist *evlist);

/*
 * Worker. Stops from and starts to; either may be NULL. Returns false if a hit may have been
 * missed or counted twice on the way from one to the other.
 */
bool evlist_switch(struct evlist *from, struct evlist *to);

/* Loop. While an evlist is throttled the kernel counts its hits as lost, at no cost to the daemon.
 */
void evlist_throttle(struct evlist *evlist, bool throttled);

/* Loop. Reports the losses of a throttled evlist so far. */
void evlist_report_losses(struct evlist *evlist);

/* Loop. Delivers all that is left of a stopped evlist, losses included. */
void evlist_finish(struct evlist *evlist);

/*
 * Loop, also during a delivery. Looks ahead of stream time: shows viewer the samples and records
 * that wait in the passive evlists whose handlers have owner as their userdata. They come in no
 * particular order, and stay where they are. Returns false if some may have been lost.
 */
bool evlist_peek(struct drain *drain, const void *owner, const struct evlist_handler *creds,
		 void *userdata);

/* Loop. In the passive evlists of owner, the next prompt hit on each CPU calls `rung` at once. */
void evlist_arm(struct drain *drain, const void *owner);

/* Loop. For an evlist that only counts: reports each CPU's hits since the last call. */
void evlist_read_counts(struct evlist *evlist, void (*add)(void *userdata, int cpu, uint64_t hits),
			void *userdata);

/* Loop. Whether it has been started and released, and not stopped since. */
bool evlist_is_running(const struct evlist *evlist);

/* The CPUs that it is open on, and the size of each one's ring. */
const struct cpuset *evlist_cpus(const struct evlist *evlist);
size_t evlist_ring_bytes(const struct evlist *evlist);
