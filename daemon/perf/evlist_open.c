/* Opening and freeing a feed. All of this blocks, and runs on the worker. */
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "perf/explain.h"
#include "perf/cpu_buffer.h"

/* The kernel's PERF_MAX_TRACE_SIZE, and room for the rest of a sample and a lost record. */
#define RAW_MAX_BYTES (8 * KIB + 256)
#define STACK_FRAMES_MAX 127
#define WAKEUP_MAX_BYTES (512 * KIB)

DEFINE_CLEANUP(struct feed *, feed_free);

struct opening {
	const struct feed_spec *spec;
	struct feed *feed;
	bool with_bells;
	bool *left_out; /* by event */
	struct error *err;
};

static void add_extras(const struct feed_spec *spec, const struct feed_event *event,
		       struct perf_event_attr *attr)
{
	if (spec->kernel_stack || spec->user_stack) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_kernel = !spec->kernel_stack;
		attr->exclude_callchain_user = !spec->user_stack;
	}
#ifdef FEED_STACK_REGISTER
	if (spec->user_stack_bytes && !event->no_stack_copy) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UINT64_C(1) << FEED_STACK_REGISTER;
		attr->sample_stack_user = spec->user_stack_bytes;
	}
#endif
}

static struct perf_event_attr make_attr(const struct feed_spec *spec,
					const struct feed_event *event)
{
	struct perf_event_attr attr = tap_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.inherit = spec->scope->tid_count && !event->unscoped;
	attr.enable_on_exec = attr.inherit && spec->scope->from_exec;
	switch (event->kind) {
	case FEED_TASKS:
		attr.task = attr.comm = attr.comm_exec = attr.cgroup = 1;
		return attr;
	case FEED_MAPS:
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = 1;
		attr.build_id = event->build_ids;
		return attr;
	case FEED_SPACES:
		/* Without `task`, the kernel does not count it among those that want records. */
		attr.namespaces = attr.task = 1;
		return attr;
	case FEED_CPU_CLOCK:
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.exclude_idle = 1;
		break;
	case FEED_TRACEPOINT:
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = event->id;
		attr.sample_type |= PERF_SAMPLE_RAW;
		break;
	}
	if (!spec->ring_bytes)
		return attr;

	/* With PERF_SAMPLE_PERIOD the kernel writes each hit once, and ignores the period. */
	attr.sample_period = MAX(spec->period, 1);
	if (attr.sample_period == 1)
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (spec->cgroup)
		attr.sample_type |= PERF_SAMPLE_CGROUP;
	if (!event->is_end)
		add_extras(spec, event, &attr);
	return attr;
}

/* Returns a filtered, disabled descriptor. */
static int open_one(struct opening *opening, const struct feed_event *event,
		    const struct perf_event_attr *attr, int tid, int cpu)
{
	int cgroup_fd = event->unscoped ? -1 : opening->spec->scope->cgroup_fd;
	int fd = tap_open(attr, cgroup_fd >= 0 ? cgroup_fd : tid, cgroup_fd >= 0, cpu);

	/* CGROUP records came with Linux 5.7, and build ids with 5.12. */
	if (fd == -EINVAL && (attr->cgroup || attr->build_id)) {
		struct perf_event_attr plain = *attr;

		plain.cgroup = plain.build_id = 0;
		return open_one(opening, event, &plain, tid, cpu);
	}
	if (fd < 0)
		return explain_open(opening->err, fd, event->name, cpu);

	int r = event->filter ? tap_set_filter(fd, event->filter) : 0;
	if (r < 0) {
		worker_close(opening->feed->worker, fd);
		error_set(opening->err, r, "the kernel refuses the filter for %s (%m): %s",
			  event->name, event->filter);
		return -EBADMSG;
	}
	return fd;
}

/* The bell is opened first, since the kernel then writes to it last. */
static int open_tap(struct opening *opening, struct lane *lane, unsigned index, int tid)
{
	const struct feed_event *event = &opening->spec->events[index];
	struct perf_event_attr attr = make_attr(opening->spec, event);
	struct tap_counts counts;
	int fd, r = 0;

	if (opening->with_bells && (!opening->spec->passive || event->prompt)) {
		struct perf_event_attr copy = attr;

		bell_adapt(&copy);
		copy.enable_on_exec = 0;
		if ((fd = open_one(opening, event, &copy, tid, lane->cpu)) < 0)
			return fd;
		r = bell_add(&lane->bell, fd);
	}
	if ((fd = open_one(opening, event, &attr, tid, lane->cpu)) < 0)
		return fd;
	if (r == 0 && lane->ring_fd >= 0)
		r = tap_set_output(fd, lane->ring_fd);
	tap_read(fd, &counts);
	lane->taps[lane->tap_count++] = (struct lane_tap){
		.id = counts.id,
		.fd = fd,
		.event = index,
		.sample_type = attr.sample_type,
		.starts_at_exec = attr.enable_on_exec,
	};
	return r < 0 ? error_set(opening->err, r, "cannot give %s a ring: %m", event->name) : 0;
}

static int open_event(struct opening *opening, struct lane *lane, unsigned index)
{
	const struct feed_event *event = &opening->spec->events[index];
	const struct feed_scope *scope = opening->spec->scope;

	if (!event->unscoped && !cpuset_has(&scope->cpus, lane->cpu))
		return 0;
	if (event->unscoped || !scope->tid_count)
		return open_tap(opening, lane, index, -1);
	for (size_t i = 0; i < scope->tid_count; i++) {
		int r = open_tap(opening, lane, index, scope->tids[i]);

		if (r < 0 && r != -ESRCH)
			return r;
	}
	return 0;
}

static int open_rings(struct opening *opening, struct lane *lane)
{
	struct feed *feed = opening->feed;

	lane->ring_fd = tap_open_dummy(lane->cpu, MIN(feed->ring_bytes / 4, WAKEUP_MAX_BYTES));
	if (lane->ring_fd < 0)
		return explain_open(opening->err, lane->ring_fd, "a perf event", lane->cpu);

	int r = ring_map(&lane->ring.source.ring, lane->ring_fd, feed->ring_bytes);
	if (r == 0 && opening->with_bells) {
		r = bell_open(&lane->bell, lane->cpu);
		if (lane->bell.ring_fd < 0)
			return explain_open(opening->err, r, "a perf event", lane->cpu);
	}
	return r < 0 ? explain_map(opening->err, r, feed->ring_bytes, cpuset_count(&feed->cpus))
		     : 0;
}

static size_t taps_per_lane(const struct feed_spec *spec)
{
	return spec->event_count * MAX(spec->scope->tid_count, 1);
}

static int open_lane(struct opening *opening, struct lane *lane)
{
	const struct feed_spec *spec = opening->spec;

	lane->taps = calloc(taps_per_lane(spec) + 1, sizeof(*lane->taps));
	if (!lane->taps)
		return error_no_memory(opening->err);

	int r = spec->ring_bytes ? open_rings(opening, lane) : 0;

	for (unsigned i = 0; i < spec->event_count && r == 0; i++) {
		r = opening->left_out[i] ? 0 : open_event(opening, lane, i);
		if ((r == -EPERM || r == -EINVAL) && spec->events[i].optional) {
			log_warning("leaving out %s: the kernel keeps it from perf",
				    spec->events[i].name);
			opening->left_out[i] = true;
			r = 0;
		}
	}
	return r;
}

static void close_lane(struct lane *lane)
{
	struct worker *worker = lane->feed->worker;

	ring_unmap(&lane->ring.source.ring);
	ring_unmap(&lane->bell.ring);
	for (size_t i = 0; i < lane->tap_count; i++)
		worker_close(worker, lane->taps[i].fd);
	for (size_t i = 0; i < lane->bell.count; i++)
		worker_close(worker, lane->bell.fds[i]);
	worker_close(worker, lane->ring_fd);
	worker_close(worker, lane->bell.ring_fd);
	free(lane->taps);
	free(lane->bell.fds);
}

static struct feed *feed_new(const struct feed_spec *spec, struct worker *worker)
{
	static const struct feed_handler no_handler;
	struct feed *feed = calloc(1, sizeof(*feed));
	bool on_every_cpu = false;

	if (!feed)
		return NULL;
	feed->worker = worker;
	feed->handler = &no_handler;
	feed->passive = spec->passive;
	if (spec->ring_bytes)
		feed->ring_bytes = ring_data_size(spec->ring_bytes, sysconf(_SC_PAGESIZE));
	feed->record_max_bytes = RAW_MAX_BYTES + spec->user_stack_bytes;
	if (spec->kernel_stack || spec->user_stack)
		feed->record_max_bytes += 2 * STACK_FRAMES_MAX * sizeof(uint64_t);

	feed->keys = calloc(spec->event_count + 1, sizeof(*feed->keys));
	feed->lanes = calloc(cpuset_count(spec->online) + 1, sizeof(*feed->lanes));
	if (!feed->keys || !feed->lanes) {
		feed_free(feed);
		return NULL;
	}
	feed->hits_are_samples = spec->period <= 1;
	for (size_t i = 0; i < spec->event_count; i++) {
		const struct feed_event *event = &spec->events[i];

		feed->keys[i] = (struct feed_key){ event->kind, event->id, event->is_end };
		feed->hits_are_samples &= !event->weighted;
		on_every_cpu |= event->unscoped;
	}
	feed->cpus = *spec->online;
	if (!on_every_cpu)
		cpuset_intersect(&feed->cpus, &spec->scope->cpus);
	return feed;
}

static bool wants_bells(const struct feed_spec *spec)
{
	bool wakes = !spec->passive;

	for (size_t i = 0; i < spec->event_count; i++)
		wakes |= spec->events[i].prompt;
	/* A bell would ring for the hits that a period passes over. */
	return wakes && spec->ring_bytes && spec->period <= 1 &&
	       taps_per_lane(spec) <= BELL_TAPS_MAX;
}

static int open_feed(const struct feed_spec *spec, struct worker *worker, struct feed **ret,
		     struct error *err)
{
	CLEANUP(feed_freep) struct feed *feed = feed_new(spec, worker);
	CLEANUP(freep) bool *left_out = calloc(spec->event_count + 1, sizeof(*left_out));
	struct cpuset opened = { 0 };

	if (!feed || !left_out)
		return error_no_memory(err);

	struct opening opening = { spec, feed, wants_bells(spec), left_out, err };

	CPUSET_EACH(cpu, &feed->cpus) {
		struct lane *lane = &feed->lanes[feed->lane_count++];

		*lane = (struct lane){
			.feed = feed, .cpu = cpu, .ring_fd = -1, .bell.ring_fd = -1
		};
		int r = open_lane(&opening, lane);
		if (r == -ENODEV) {
			close_lane(lane);
			feed->lane_count--;
		} else if (r < 0) {
			return r;
		} else {
			cpuset_add(&opened, cpu);
		}
	}
	feed->cpus = opened;
	*ret = TAKE(feed);
	return 0;
}

int feed_open(const struct feed_spec *spec, struct worker *worker, struct feed **ret,
	      struct error *err)
{
	int r = open_feed(spec, worker, ret, err);

	/* The descriptors of earlier feeds may still be waiting to be closed. */
	if (r == -EMFILE && worker_close_all(worker))
		r = open_feed(spec, worker, ret, err);
	if (r == -EMFILE)
		worker_close_all(worker);
	return r;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	FEED_EACH_LANE(lane, feed)
		close_lane(lane);
	free(feed->lanes);
	free(feed->keys);
	free(feed);
}
