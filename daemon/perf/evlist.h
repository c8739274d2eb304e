/*
 * A set of open perf events, with a ring on each CPU. What it watches never changes: a reload opens
 * a new evlist and switches over to it. Each call is marked with the thread that makes it.
 *
 *	worker: evlist_open()      Nothing is enabled, so giving up here disturbs nothing.
 *	loop:   evlist_attach(), evlist_hold()
 *	worker: evlist_switch()    This starts one evlist, stops another, or both.
 *	loop:   evlist_finish()    For a stopped evlist, once stream time has passed the switch.
 *	loop:   evlist_release(), evlist_detach()
 *	worker: evlist_free()
 */
#pragma once

#include <sys/types.h>

#include "base/worker.h"
#include "perf/drain.h"
#include "perf/evlist_config.h"
#include "perf/sample.h"

struct evlist;

/* Whose hits an evlist records. */
struct evlist_target {
	const struct cpuset *online;
	const pid_t *tids; /* These threads and what they start later; or NULL for all. */
	size_t tid_count;
	bool from_exec; /* The threads' events start at their next exec. */
	int cgroup_fd;  /* or -1 */
};

enum evlist_loss_cause {
	EVLIST_RING_FULL,
	EVLIST_PAUSED,
	EVLIST_UNDECODABLE,
};

/* A loss is reported no later than its first lost record would have been delivered. */
struct evlist_loss {
	enum evlist_loss_cause cause;
	uint64_t count;
	uint64_t until_ns; /* None of the lost records is newer than this. */
};

/* What one group of counters has gained on one CPU. */
struct counter_reading {
	/*
	 * Whose it is, or NULL if that cannot be told. Without a ring it has just the CPU; with
	 * one, also the ids, the time and the cgroup.
	 */
	const struct sample *task;
	int cpu;
	uint64_t enabled_ns, running_ns;
	size_t count;
	unsigned events[EVLIST_COUNTERS_MAX]; /* indices into the config's events */
	uint64_t counts[EVLIST_COUNTERS_MAX];
};

/* Any of these may be NULL. None may attach or detach an evlist. */
struct evlist_handler {
	/*
	 * If evlist_may_wait(), it can return false to leave the sample in its ring. That puts off
	 * the later records of this evlist, and of no other.
	 */
	bool (*sample)(void *userdata, const struct sample *sample);
	/* Any other record. It is 8-byte aligned, and ends in SAMPLE_TRAILER_BYTES. */
	void (*record)(void *userdata, const struct perf_event_header *record, uint64_t time_ns);
	void (*loss)(void *userdata, const struct evlist_loss *loss);
	/* For a side-band evlist: a wake-up event has fired since evlist_arm(). */
	void (*woken)(void *userdata);
	/* An evlist of counters needs this and `loss`, and calls no other. */
	void (*counters)(void *userdata, const struct counter_reading *reading);
};

/* Worker. It keeps no pointer into its arguments, and leaves out a CPU that has just gone offline.
 */
int evlist_open(const struct evlist_config *config, const struct evlist_target *target,
		struct worker *worker, struct evlist **ret, struct error *err);

/* Worker. Frees the rings at once, and leaves the descriptors to worker_close(). */
void evlist_free(struct evlist *evlist);

/*
 * Worker. Stops from and starts to; either may be NULL. Returns false if a hit may have been
 * missed or counted twice on the way from one to the other.
 */
bool evlist_switch(struct evlist *from, struct evlist *to);

/* All the calls below are for the loop. */

int evlist_attach(struct evlist *evlist, struct drain *drain, struct error *err);
void evlist_set_handler(struct evlist *evlist, const struct evlist_handler *handler,
			void *userdata);
void evlist_detach(struct evlist *evlist);

/*
 * Between these two the worker may switch the evlist. With replaces, a hit that both evlists record
 * is delivered once; both must then watch the same tasks, and both have rings or neither. Release
 * this evlist after evlist_finish() of the other, and before that one is freed.
 */
void evlist_hold(struct evlist *evlist, struct evlist *replaces);
void evlist_release(struct evlist *evlist);

/* Delivers all that is left of a stopped evlist, losses included. */
void evlist_finish(struct evlist *evlist);

/* Whether a sample can be put off now, without the risk that a ring overflows. */
bool evlist_may_wait(const struct evlist *evlist);

/* The time of the sample that the last pass put off, or DRAIN_NEVER. */
uint64_t evlist_waiting_ns(const struct evlist *evlist);

/* Sets a timer that also waits for those of this evlist's samples that were put off. */
void evlist_set_timer(struct evlist *evlist, struct stream_timer *timer, uint64_t at_ns);

/* While its rings are paused, the kernel counts its hits as lost, at no cost to the daemon. */
void evlist_pause_rings(struct evlist *evlist, bool paused);

/* Reports the losses so far of an evlist whose rings are paused. */
void evlist_report_losses(struct evlist *evlist);

/* For a side-band evlist: the next hit on each CPU of an event that wakes calls `woken`. */
void evlist_arm(struct evlist *evlist);

/* For an evlist that only counts: reports each CPU's hits since the last call. */
void evlist_read_counts(struct evlist *evlist, void (*add)(void *userdata, int cpu, uint64_t hits),
			void *userdata);

/* For an evlist of counters: reports all that they have counted and not yet reported. */
void evlist_read_counters(struct evlist *evlist);

/*
 * With a ring, counts are reported when their task leaves the CPU. To include the tasks that are
 * running, enable the probes this long before the read, which disables them. Any thread may.
 */
#define EVLIST_PROBE_WAIT_NS UINT64_C(1500000)
void evlist_set_probes(struct evlist *evlist, bool enabled);

/* The CPUs that it is open on, and the size of each one's ring. Any thread may ask. */
const struct cpuset *evlist_cpus(const struct evlist *evlist);
size_t evlist_ring_bytes(const struct evlist *evlist);

/* What its rings and events take of the budget; and the same before it is opened. Any thread. */
size_t evlist_memory(const struct evlist *evlist);
size_t evlist_memory_needed(const struct evlist_config *config, const struct cpuset *online,
			    size_t thread_count);
