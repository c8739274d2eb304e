/*
 * One version of a subscription. It takes the samples of its evlist, and publishes them to a
 * channel as events, pairs or summaries. A reload makes a new version, which takes the channel
 * over.
 */
#pragma once

#include "aggregate/keep.h"
#include "aggregate/pairs.h"
#include "encode/encoder.h"
#include "encode/summary_encoder.h"
#include "engine/engine.h"
#include "engine/rate_limit.h"
#include "engine/runtime.h"
#include "process/enricher.h"
#include "scope/scope.h"

struct subscription {
	/* All of this is built from the spec, on the worker. */
	struct spec *spec;
	struct runtime *runtime;
	struct tracer tracer;
	struct acl acl;
	struct scope scope;
	struct source_list sources;
	struct evlist_config config;
	/* None of these exists while an optional subscription has no sources. */
	struct enricher enricher;
	struct encoder *encoder; /* or else there is a summary */
	struct summary *summary;
	struct summary_encoder *summary_encoder;
	struct pairs *pairs;
	struct keep *keep;
	bool enriches_ends;
	bool names_files;        /* See probe_monitor.h. */
	uint64_t overwritten_ns; /* It has no sources while one of its files is being written. */
	pid_t client_pid;        /* A trace leaves its client out. Otherwise 0. */
	pid_t own_pid; /* The daemon, where no kernel filter can leave it out. Otherwise 0. */

	/* Transactions set these. */
	struct list link;
	struct channel *channel;
	struct recorder *new_recorder; /* until the channel, which had none, takes it */
	struct evlist *evlist;         /* Without one, the subscription is waiting. */
	bool is_paused, failed_to_reopen;
	/* Its breakpoints are in the way of new ones, so its next version is one that awaits slots.
	 */
	bool gives_up_slots, awaits_slots;
	struct cpuset stale; /* CPUs on which its events are dead or missing */
	uint64_t misses;     /* its probes' count at the start, or at the last gap for them */

	bool is_live; /* Samples that come before the start are not yet the subscription's. */
	bool is_by_cpu, is_probing;       /* for counters that are split by task */
	struct cached_group *group_cache; /* See subscription_counters.c. */
	struct rate_limit rate_limit;
	struct stream_timer interval_timer, expiry_timer, throttle_timer;
	uint64_t interval_start_ns, last_end_ns, throttle_gap_ns;
	uint64_t unknown_cgroup_id; /* the last that could not be tested against `unit` */
	uint64_t sample_ns;         /* of the last sample */
};

/* subscription.c: building a version. These run on the worker. */

/*
 * Takes spec and opens nothing. before is the version that it would replace, or NULL. The caller
 * frees *ret even after a failure.
 */
int subscription_new(struct spec *spec, struct tracer tracer, const struct subscription *before,
		     struct runtime *runtime, struct subscription **ret, struct error *err);

/* Whether its events, its cgroup or slots for its breakpoints are missing for now. */
bool subscription_is_waiting(const struct subscription *sub);

/* Opens its evlist, disabled; or none, if it has to wait. */
int subscription_open(struct subscription *sub, struct error *err);

/* In place of that: shows its events and filters to the kernel, on one CPU. */
int subscription_try(struct subscription *sub, struct error *err);

/* Whether the evlist of before is just what it needs. */
bool subscription_fits_evlist(const struct subscription *sub, const struct subscription *before);

/* Whether its evlist can take over from that of before, with no hit missed or repeated. */
bool subscription_may_overlap(const struct subscription *sub, const struct subscription *before);

/* Logs each event with its compiled filter, at the level debug. */
void subscription_log_filters(const struct subscription *sub);

/* Warns of each thing that it waits for. */
void subscription_log_warnings(const struct subscription *sub);

/* Loop. It must be stopped, and its evlist must have been freed or handed on. */
void subscription_free(struct subscription *sub);

/* subscription_run.c: handling samples. These run on the loop. */

/* Makes it the handler of its evlist, if it has one. */
void subscription_set_handler(struct subscription *sub);

void subscription_start(struct subscription *sub, uint64_t now_ns);

/* Adds a gap if the kernel's count of missed probes, as last read, has risen. */
void subscription_report_misses(struct subscription *sub);

/* Publishes the part of an interval that has passed. Returns whether open pairs were given up. */
bool subscription_stop(struct subscription *sub, uint64_t now_ns);

/* Gives a gap if the process, which the kernel has taken its events from, was in the scope. */
void subscription_report_detached(struct subscription *sub, const struct process *process);

/* Takes over the counts that `status` and `totals` show. */
void subscription_inherit(struct subscription *sub, struct subscription *from);
