/* The inside of an evlist, for perf/ alone. A CPU buffer is an evlist's part on one CPU. */
#pragma once

#include "perf/evlist.h"
#include "perf/perf_fd.h"
#include "perf/wakeup_event.h"

/* An evsel as it is open on one CPU, for one thread or for all. */
struct cpu_event {
	uint64_t id;
	int fd;
	unsigned index; /* among the config's events */
	uint64_t sample_type;
	/* An event of the next evlist takes over from this one if these three are the same. */
	uint64_t config;
	uint32_t type;
	unsigned surplus_samples; /* that are still to come */
	bool is_end;
	bool starts_at_exec;
	bool replaced; /* Its successor has had a sample, so its own samples are repeats. */
	struct cpu_event *replaces; /* until this event's first sample */
};

struct last_hit {
	uint64_t hash, stream_id, time_ns;
};

struct cpu_buffer {
	struct drain_ring ring;
	struct evlist *evlist;
	int cpu;
	int ring_fd;
	struct event *filling;
	struct wakeup_event wakeup;
	struct wakeup_signal signal;
	uint64_t armed_ns; /* When those two were armed, or 0 if records have come since. */

	struct cpu_counters *counters; /* in place of `events`, in an evlist of counters */
	struct cpu_event *events;      /* sorted by id */
	size_t event_count;
	struct cpu_event *last_event;
	struct last_hit last_hits[2]; /* of a start and an end with PERF_SAMPLE_STREAM_ID */
	uint64_t samples, samples_before_pass, hits_read;
	uint64_t active_ns; /* when it last had a sample, or was woken */

	/* LOST records and the kernel's counters tell of the same losses, so they are not added. */
	uint64_t lost_in_records, lost_reported;
	bool may_have_lost;
	bool was_paused; /* The next loss to be found was caused by pausing the ring. */
	/* Without PERF_FORMAT_LOST: the kernel's count at hits_ns, to compare with `samples`. */
	uint64_t hits, hits_ns;
};

struct evlist {
	struct worker *worker;
	struct drain *drain; /* while it is attached */
	const struct evlist_handler *handler;
	void *userdata;
	struct merge_group group;

	struct cpuset cpus;
	struct cpu_buffer *buffers; /* by CPU */
	size_t buffer_count, attached_count;
	size_t ring_bytes, record_max_bytes, memory_bytes;
	pid_t *first_tids; /* for counters with a ring: the threads that the scope began with */
	size_t first_tid_count;
	bool is_sideband, is_unhurried, has_counters;
	bool wakes;   /* Each of its samples can wake the daemon. Otherwise its rings are polled. */
	bool lingers; /* Falling asleep is costly, so its rings are first polled for a while. */
	bool hits_are_samples; /* Each hit gives one sample, so their difference is the loss. */

	bool running, held, paused;
	bool overlaps; /* In the next switch, it runs for a moment beside another evlist. */
	bool started;  /* The worker sets this, and the release copies it to `running`. */
};

#define EVLIST_EACH_BUFFER(name, evlist)                                                           \
	for (struct cpu_buffer * (name) = (evlist)->buffers;                                       \
	     (name) < (evlist)->buffers + (evlist)->buffer_count; (name)++)

int cpu_buffer_attach(struct cpu_buffer *buffer);
void cpu_buffer_detach(struct cpu_buffer *buffer);

/* Sums the counters of its events. */
struct perf_fd_counts cpu_buffer_read(const struct cpu_buffer *buffer);

/* Whether the next record might not fit. */
bool cpu_buffer_is_nearly_full(const struct cpu_buffer *buffer);

/* Asks the kernel for losses that no record has told of. If stopped, no hit is in progress. */
void cpu_buffer_report_losses(struct cpu_buffer *buffer, bool stopped);

/* Delivers what the ring holds, whatever its time. */
void cpu_buffer_flush(struct cpu_buffer *buffer);
