/* The inside of a feed. A lane is its part on one CPU. Only perf/ includes this. */
#pragma once

#include "perf/wakeup_event.h"
#include "perf/evlist.h"
#include "perf/perf_fd.h"

struct lane_tap {
	uint64_t id;
	int fd;
	unsigned event;
	uint64_t sample_type;
	bool starts_at_exec;
	struct lane_tap *replaces; /* until this tap's first sample */
	bool replaced;             /* its successor has had a sample, so its own are repeats */
};

struct lane {
	struct pump_ring ring;
	struct feed *feed;
	int cpu;
	int ring_fd;
	struct event *filling;
	struct bell bell;
	uint64_t armed_ns; /* when the bell was armed, or 0 if records have come since */

	struct lane_tap *taps; /* by id, which is also by event */
	size_t tap_count;
	struct lane_tap *last_tap;
	uint64_t samples, samples_before_pass, hits_read;
	uint64_t active_ns; /* when it last had a sample */

	/* Lost records and the kernel's counters tell of the same losses. */
	uint64_t lost_in_records, lost_reported;
	bool may_have_lost;
	bool was_throttled; /* the next loss to be found is the throttle's */
	/* Without PERF_FORMAT_LOST: hits as counted at hits_ns, to compare with samples later. */
	uint64_t hits, hits_ns;
};

/* What makes an event of one feed the successor of an event of another. */
struct feed_key {
	enum feed_event_kind kind;
	uint32_t id;
	bool is_end;
};

struct feed {
	struct worker *worker;
	struct pump *pump; /* while attached */
	const struct feed_handler *handler;
	void *userdata;

	struct feed_key *keys;
	struct cpuset cpus;
	struct lane *lanes; /* by CPU */
	size_t lane_count, attached_count;
	size_t ring_bytes, record_max_bytes;
	bool passive;
	bool hits_are_samples; /* so their difference is the loss */

	bool running, held, throttled;
	bool overlaps; /* the next switch starts it before it stops the feed that it replaces */
	bool started;  /* the worker's; it becomes `running` at the release */
};

#define FEED_EACH_LANE(name, feed)                                                                 \
	for (struct lane * (name) = (feed)->lanes; (name) < (feed)->lanes + (feed)->lane_count;    \
	     (name)++)

int lane_attach(struct lane *lane);
void lane_detach(struct lane *lane);

/* Sums the counters of its taps. */
struct tap_counts lane_read(const struct lane *lane);

/* Whether a record might not fit. */
bool lane_is_crowded(const struct lane *lane);

/* Asks the kernel for losses that no record has told of. A stopped lane has no hit in progress. */
void lane_report_losses(struct lane *lane, bool stopped);

/* Delivers what the ring holds, whatever its time. */
void lane_drain(struct lane *lane);
