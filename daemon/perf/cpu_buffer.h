/* The inside of an evlist. A CPU buffer is its part on one CPU. Only perf/ includes this. */
#pragma once

#include "perf/evlist.h"
#include "perf/perf_fd.h"
#include "perf/wakeup_event.h"

struct cpu_event {
	uint64_t id;
	int fd;
	unsigned event;
	uint64_t sample_type;
	bool starts_at_exec;
	struct cpu_event *replaces; /* until this event's first sample */
	bool replaced;              /* its successor has had a sample, so its own are repeats */
};

struct cpu_buffer {
	struct drain_ring ring;
	struct evlist *evlist;
	int cpu;
	int ring_fd;
	struct event *filling;
	struct wakeup_event wakeup;
	uint64_t armed_ns; /* when the wake-up event was armed, or 0 if records have come since */

	struct cpu_event *events; /* by id, which is also by event */
	size_t event_count;
	struct cpu_event *last_event;
	uint64_t samples, samples_before_pass, hits_read;
	uint64_t active_ns; /* when it last had a sample */

	/* Lost records and the kernel's counters tell of the same losses. */
	uint64_t lost_in_records, lost_reported;
	bool may_have_lost;
	bool was_throttled; /* the next loss to be found is the throttle's */
	/* Without PERF_FORMAT_LOST: hits as counted at hits_ns, to compare with samples later. */
	uint64_t hits, hits_ns;
};

/* What makes an event of one evlist the successor of an event of another. */
struct evlist_key {
	enum evsel_kind kind;
	uint32_t id;
	bool is_end;
};

struct evlist {
	struct worker *worker;
	struct drain *drain; /* while attached */
	const struct evlist_handler *handler;
	void *userdata;

	struct evlist_key *keys;
	struct cpuset cpus;
	struct cpu_buffer *buffers; /* by CPU */
	size_t buffer_count, attached_count;
	size_t ring_bytes, record_max_bytes;
	bool passive;
	bool hits_are_samples; /* so their difference is the loss */

	bool running, held, throttled;
	bool overlaps; /* the next switch starts it before it stops the evlist that it replaces */
	bool started;  /* the worker's; it becomes `running` at the release */
};

#define EVLIST_EACH_BUFFER(name, evlist)                                                           \
	for (struct cpu_buffer * (name) = (evlist)->buffers;                                       \
	     (name) < (evlist)->buffers + (evlist)->buffer_count; (name)++)

int cpu_buffer_attach(struct cpu_buffer *buffer);
void cpu_buffer_detach(struct cpu_buffer *buffer);

/* Sums the counters of its events. */
struct perf_fd_counts cpu_buffer_read(const struct cpu_buffer *buffer);

/* Whether a record might not fit. */
bool cpu_buffer_is_crowded(const struct cpu_buffer *buffer);

/* Asks the kernel for losses that no record has told of. A stopped CPU buffer has no hit in
 * progress. */
void cpu_buffer_report_losses(struct cpu_buffer *buffer, bool stopped);

/* Delivers what the ring holds, whatever its time. */
void cpu_buffer_flush(struct cpu_buffer *buffer);
