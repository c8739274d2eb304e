/* One perf event descriptor: the only place that calls perf_event_open() and its ioctls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "perf/abi.h"

struct perf_fd_counts {
	uint64_t hits;       /* that passed the filter */
	uint64_t running_ns; /* stands still once the CPU has been offline */
	uint64_t id;
	uint64_t lost; /* 0 unless perf_fd_counts_losses() */
};

/* Whether the kernel has PERF_FORMAT_LOST (6.0 and later). Valid after the first open. */
bool perf_fd_counts_losses(void);

/* What older kernels refuse in an event's attributes, with the version of Linux that brought it. */
enum perf_feature {
	PERF_FEATURE_KSYMBOL,  /* 5.1: records of the kernel's new code */
	PERF_FEATURE_CGROUP,   /* 5.7: a sample's cgroup, and records of new cgroups */
	PERF_FEATURE_BUILD_ID, /* 5.12: build ids in the records of mappings */
	PERF_FEATURE_COUNT,
};

/* Asks the kernel at the first call. The answer is yes if the kernel refuses for another reason. */
bool perf_fd_supports(enum perf_feature feature);

/*
 * Adds what all of the daemon's events have: they start disabled, with one clock and layout. Takes
 * out what this kernel does not support.
 */
void perf_fd_prepare(struct perf_event_attr *attr);

/* target is a thread, -1 for all, or with is_cgroup a cgroup's descriptor. Returns a descriptor. */
int perf_fd_open(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu);

/* The same for an event with a read_format of its own. leader_fd is -1 for a group's leader. */
int perf_fd_open_in_group(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu,
			  int leader_fd);

/* Opens a disabled event that counts nothing, to own a ring or to watch a CPU. */
int perf_fd_open_dummy(int cpu, uint32_t wakeup_bytes);

int perf_fd_set_filter(int fd, const char *filter);
int perf_fd_set_output(int fd, int ring_fd);
int perf_fd_read(int fd, struct perf_fd_counts *ret);
uint64_t perf_fd_id(int fd);
void perf_fd_set_enabled(int fd, bool enabled);

/* After the first call, and while fd is async, each of its samples sends this process a SIGIO. */
int perf_fd_own_signal(int fd);
int perf_fd_set_async(int fd, bool async);

/* While the ring of fd is paused, the kernel counts what it would have written as lost. */
void perf_fd_pause_ring(int fd, bool paused);
