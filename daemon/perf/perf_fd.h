/* One perf event descriptor: the only place that calls perf_event_open() and its ioctls. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct perf_fd_counts {
	uint64_t hits;       /* that passed the filter */
	uint64_t running_ns; /* stands still once the CPU has been offline */
	uint64_t id;
	uint64_t lost; /* 0 unless perf_fd_counts_losses() */
};

/* Whether the kernel has PERF_FORMAT_LOST (6.0 and later). Valid after the first open. */
bool perf_fd_counts_losses(void);

/* Adds what all of the daemon's events have: they start disabled, with one clock and layout. */
void perf_fd_prepare(struct perf_event_attr *attr);

/* target is a thread, -1 for all, or with is_cgroup a cgroup's descriptor. Returns a descriptor. */
int perf_fd_open(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu);

/* Opens a disabled event that counts nothing, to own a ring or to watch a CPU. */
int perf_fd_open_dummy(int cpu, uint32_t wakeup_bytes);

int perf_fd_set_filter(int fd, const char *filter);
int perf_fd_set_output(int fd, int ring_fd);
int perf_fd_read(int fd, struct perf_fd_counts *ret);
void perf_fd_set_enabled(int fd, bool enabled);

/* While the ring of fd is paused, the kernel counts what it would have written as lost. */
void perf_fd_pause_ring(int fd, bool paused);
