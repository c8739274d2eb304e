/*
 * The inside of an evlist of counters, for perf/ alone.
 *
 * On each CPU the counters are open in groups. The kernel runs and reads a group as one, so ratios
 * within it are sound. First comes the software group, which needs no hardware and so always runs.
 * The hardware counters follow, in as few groups as the PMU has room for; these may take turns.
 */
#pragma once

#include "base/clock.h"
#include "perf/cpu_buffer.h"

/* The read format of a group's leader: a group_values, as far as it has members. */
#define GROUP_READ_FORMAT                                                                          \
	(PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |                     \
	 PERF_FORMAT_TOTAL_TIME_RUNNING)

struct group_values {
	uint64_t count, enabled_ns, running_ns;
	struct {
		uint64_t value, id;
	} members[EVLIST_COUNTERS_MAX + 1];
};

struct counter_member {
	int fd;
	unsigned event; /* index into the config's events */
	uint64_t last;
};

struct counter_group {
	struct counter_member *members; /* The first is the leader. */
	size_t count;
	/* The leader is none of the user's counters: it is a dummy, or it samples each switch. */
	bool has_own_leader;
	bool is_software;
	uint64_t id;
	uint64_t enabled_ns, running_ns; /* as last read */
	/* The slice in which it was last read, and the last one that it was read at both ends of.
	 */
	uint64_t read_slice, whole_slice;
};

/* A slice is the time between two switches on a CPU. See counter_slices.c. */
struct slice {
	uint64_t number, length_ns;
	struct sample task;  /* that ran in it */
	int32_t sampled_tid; /* as its samples give it, which is -1 once the task is reaped */
	enum {
		SLICE_OF_TASK,
		SLICE_OF_UNKNOWN,
		SLICE_OUT_OF_SCOPE,
	} owner;
};

struct cpu_counters {
	struct counter_group *groups; /* In a `pid` scope without slices, each thread has a set. */
	size_t group_count;
	bool starts_at_exec;

	/* The rest is for an evlist with a ring. */
	int probe_fd; /* a timer whose samples show which task is running */
	uint64_t probe_id;
	struct sample running; /* what it has shown; time_ns is 0 if a switch has come since */
	struct slice slice;    /* the last one that has ended */
	int32_t exited_pid, exited_tid;
	bool has_cgroup_ids;

	/* In a `pid` scope, each thread has an event that reports when it gets the CPU. */
	int *thread_fds;
	size_t thread_count;
	int32_t scope_tid; /* the last to have done so */
};

#define COUNTERS_PROBE_NS (EVLIST_PROBE_WAIT_NS / 3) /* its period */

/* counter_open.c, for the worker. */

/* plan remembers which counters fit together. It starts as NULL, and the caller frees it. */
int cpu_counters_open(struct cpu_buffer *buffer, const struct evlist_config *config,
		      const struct evlist_target *target, unsigned **plan, struct error *err);
void cpu_counters_close(struct cpu_buffer *buffer);
void cpu_counters_set_enabled(struct cpu_counters *counters, bool enabled);

/* Returns -ENOSPC if others have pinned every slot that the event could take on the CPU. */
int cpu_counters_check_slot(const char *name, struct perf_event_attr attr, int cpu,
			    struct error *err);

/* counter_read.c, for the loop. */

/* Returns false if the group cannot be read just now. Nothing is lost by that. */
bool counter_group_read(const struct counter_group *group, struct group_values *ret);

/* Fills the counts and times of a reading with what is new in values, and notes those as read. */
void counter_group_advance(struct counter_group *group, const struct group_values *values,
			   struct counter_reading *reading);

/* counter_slices.c, for the loop. */

/* The two halves of a drain_ring. */
bool counter_slices_begin(struct drain_ring *ring);
enum drain_need counter_slices_end(struct drain_ring *ring, uint64_t limit_ns);

/* Follows drain_sideband(), and reports the slice that is under way. */
void counter_slices_flush(struct cpu_buffer *buffer);
