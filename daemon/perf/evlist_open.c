/* Opening and freeing an evlist. All of this blocks, and runs on the worker. */
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "perf/cpu_buffer.h"
#include "perf/explain.h"

/* The kernel's PERF_MAX_TRACE_SIZE, and room for the rest of a sample and a lost record. */
#define RAW_MAX_BYTES (8 * KIB + 256)
#define STACK_FRAMES_MAX 127
#define WAKEUP_MAX_BYTES (512 * KIB)

DEFINE_CLEANUP(struct evlist *, evlist_free);

struct opening {
	const struct evlist_config *spec;
	struct evlist *evlist;
	bool with_wakeups;
	bool *left_out; /* by event */
	struct error *err;
};

static void add_extras(const struct evlist_config *spec, const struct evsel *event,
		       struct perf_event_attr *attr)
{
	if (spec->kernel_stack || spec->user_stack) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_kernel = !spec->kernel_stack;
		attr->exclude_callchain_user = !spec->user_stack;
	}
#ifdef EVLIST_STACK_REGISTER
	if (spec->user_stack_bytes && !event->no_stack_copy) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UINT64_C(1) << EVLIST_STACK_REGISTER;
		attr->sample_stack_user = spec->user_stack_bytes;
	}
#endif
}

static struct perf_event_attr make_attr(const struct evlist_config *spec, const struct evsel *event)
{
	struct perf_event_attr attr = perf_fd_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.inherit = spec->scope->tid_count && !event->unscoped;
	attr.enable_on_exec = attr.inherit && spec->scope->from_exec;
	switch (event->kind) {
	case EVLIST_TASKS:
		attr.task = attr.comm = attr.comm_exec = attr.cgroup = 1;
		return attr;
	case EVLIST_MAPS:
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = 1;
		attr.build_id = event->build_ids;
		return attr;
	case EVLIST_NAMESPACES:
		/* Without `task`, the kernel does not count it among those that want records. */
		attr.namespaces = attr.task = 1;
		return attr;
	case EVLIST_CPU_CLOCK:
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.exclude_idle = 1;
		break;
	case EVLIST_TRACEPOINT:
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
static int open_one(struct opening *opening, const struct evsel *event,
		    const struct perf_event_attr *attr, int tid, int cpu)
{
	int cgroup_fd = event->unscoped ? -1 : opening->spec->scope->cgroup_fd;
	int fd = perf_fd_open(attr, cgroup_fd >= 0 ? cgroup_fd : tid, cgroup_fd >= 0, cpu);

	/* CGROUP records came with Linux 5.7, and build ids with 5.12. */
	if (fd == -EINVAL && (attr->cgroup || attr->build_id)) {
		struct perf_event_attr plain = *attr;

		plain.cgroup = plain.build_id = 0;
		return open_one(opening, event, &plain, tid, cpu);
	}
	if (fd < 0)
		return explain_open(opening->err, fd, event->name, cpu);

	int r = event->filter ? perf_fd_set_filter(fd, event->filter) : 0;
	if (r < 0) {
		worker_close(opening->evlist->worker, fd);
		error_set(opening->err, r, "the kernel refuses the filter for %s (%m): %s",
			  event->name, event->filter);
		return -EBADMSG;
	}
	return fd;
}

/* The wake-up event is opened first, since the kernel then writes to it last. */
static int open_cpu_event(struct opening *opening, struct cpu_buffer *buffer, unsigned index,
			  int tid)
{
	const struct evsel *event = &opening->spec->events[index];
	struct perf_event_attr attr = make_attr(opening->spec, event);
	struct perf_fd_counts counts;
	int fd, r = 0;

	if (opening->with_wakeups && (!opening->spec->passive || event->prompt)) {
		struct perf_event_attr copy = attr;

		wakeup_event_adapt(&copy);
		copy.enable_on_exec = 0;
		if ((fd = open_one(opening, event, &copy, tid, buffer->cpu)) < 0)
			return fd;
		r = wakeup_event_add(&buffer->wakeup, fd);
	}
	if ((fd = open_one(opening, event, &attr, tid, buffer->cpu)) < 0)
		return fd;
	if (r == 0 && buffer->ring_fd >= 0)
		r = perf_fd_set_output(fd, buffer->ring_fd);
	perf_fd_read(fd, &counts);
	buffer->events[buffer->event_count++] = (struct cpu_event){
		.id = counts.id,
		.fd = fd,
		.event = index,
		.sample_type = attr.sample_type,
		.starts_at_exec = attr.enable_on_exec,
	};
	return r < 0 ? error_set(opening->err, r, "cannot give %s a ring: %m", event->name) : 0;
}

static int open_event(struct opening *opening, struct cpu_buffer *buffer, unsigned index)
{
	const struct evsel *event = &opening->spec->events[index];
	const struct evlist_target *scope = opening->spec->scope;

	if (!event->unscoped && !cpuset_has(&scope->cpus, buffer->cpu))
		return 0;
	if (event->unscoped || !scope->tid_count)
		return open_cpu_event(opening, buffer, index, -1);
	for (size_t i = 0; i < scope->tid_count; i++) {
		int r = open_cpu_event(opening, buffer, index, scope->tids[i]);

		if (r < 0 && r != -ESRCH)
			return r;
	}
	return 0;
}

static int open_rings(struct opening *opening, struct cpu_buffer *buffer)
{
	struct evlist *evlist = opening->evlist;

	buffer->ring_fd =
		perf_fd_open_dummy(buffer->cpu, MIN(evlist->ring_bytes / 4, WAKEUP_MAX_BYTES));
	if (buffer->ring_fd < 0)
		return explain_open(opening->err, buffer->ring_fd, "a perf event", buffer->cpu);

	int r = ring_map(&buffer->ring.source.ring, buffer->ring_fd, evlist->ring_bytes);
	if (r == 0 && opening->with_wakeups) {
		r = wakeup_event_open(&buffer->wakeup, buffer->cpu);
		if (buffer->wakeup.ring_fd < 0)
			return explain_open(opening->err, r, "a perf event", buffer->cpu);
	}
	return r < 0 ? explain_map(opening->err, r, evlist->ring_bytes, cpuset_count(&evlist->cpus))
		     : 0;
}

static size_t events_per_cpu(const struct evlist_config *spec)
{
	return spec->event_count * MAX(spec->scope->tid_count, 1);
}

static int open_cpu_buffer(struct opening *opening, struct cpu_buffer *buffer)
{
	const struct evlist_config *spec = opening->spec;

	buffer->events = calloc(events_per_cpu(spec) + 1, sizeof(*buffer->events));
	if (!buffer->events)
		return error_no_memory(opening->err);

	int r = spec->ring_bytes ? open_rings(opening, buffer) : 0;

	for (unsigned i = 0; i < spec->event_count && r == 0; i++) {
		r = opening->left_out[i] ? 0 : open_event(opening, buffer, i);
		if ((r == -EPERM || r == -EINVAL) && spec->events[i].optional) {
			log_warning("leaving out %s: the kernel keeps it from perf",
				    spec->events[i].name);
			opening->left_out[i] = true;
			r = 0;
		}
	}
	return r;
}

static void close_cpu_buffer(struct cpu_buffer *buffer)
{
	struct worker *worker = buffer->evlist->worker;

	ring_unmap(&buffer->ring.source.ring);
	ring_unmap(&buffer->wakeup.ring);
	for (size_t i = 0; i < buffer->event_count; i++)
		worker_close(worker, buffer->events[i].fd);
	for (size_t i = 0; i < buffer->wakeup.count; i++)
		worker_close(worker, buffer->wakeup.fds[i]);
	worker_close(worker, buffer->ring_fd);
	worker_close(worker, buffer->wakeup.ring_fd);
	free(buffer->events);
	free(buffer->wakeup.fds);
}

static struct evlist *evlist_new(const struct evlist_config *spec, struct worker *worker)
{
	static const struct evlist_handler no_handler;
	struct evlist *evlist = calloc(1, sizeof(*evlist));
	bool on_every_cpu = false;

	if (!evlist)
		return NULL;
	evlist->worker = worker;
	evlist->handler = &no_handler;
	evlist->passive = spec->passive;
	if (spec->ring_bytes)
		evlist->ring_bytes = ring_data_size(spec->ring_bytes, sysconf(_SC_PAGESIZE));
	evlist->record_max_bytes = RAW_MAX_BYTES + spec->user_stack_bytes;
	if (spec->kernel_stack || spec->user_stack)
		evlist->record_max_bytes += 2 * STACK_FRAMES_MAX * sizeof(uint64_t);

	evlist->keys = calloc(spec->event_count + 1, sizeof(*evlist->keys));
	evlist->buffers = calloc(cpuset_count(spec->online) + 1, sizeof(*evlist->buffers));
	if (!evlist->keys || !evlist->buffers) {
		evlist_free(evlist);
		return NULL;
	}
	evlist->hits_are_samples = spec->period <= 1;
	for (size_t i = 0; i < spec->event_count; i++) {
		const struct evsel *event = &spec->events[i];

		evlist->keys[i] = (struct evlist_key){ event->kind, event->id, event->is_end };
		evlist->hits_are_samples &= !event->weighted;
		on_every_cpu |= event->unscoped;
	}
	evlist->cpus = *spec->online;
	if (!on_every_cpu)
		cpuset_intersect(&evlist->cpus, &spec->scope->cpus);
	return evlist;
}

static bool wants_wakeups(const struct evlist_config *spec)
{
	bool wakes = !spec->passive;

	for (size_t i = 0; i < spec->event_count; i++)
		wakes |= spec->events[i].prompt;
	/* A wake-up event would ring for the hits that a period passes over. */
	return wakes && spec->ring_bytes && spec->period <= 1 &&
	       events_per_cpu(spec) <= WAKEUP_EVENTS_MAX;
}

static int open_evlist(const struct evlist_config *spec, struct worker *worker, struct evlist **ret,
		       struct error *err)
{
	CLEANUP(evlist_freep) struct evlist *evlist = evlist_new(spec, worker);
	CLEANUP(freep) bool *left_out = calloc(spec->event_count + 1, sizeof(*left_out));
	struct cpuset opened = { 0 };

	if (!evlist || !left_out)
		return error_no_memory(err);

	struct opening opening = { spec, evlist, wants_wakeups(spec), left_out, err };

	CPUSET_EACH(cpu, &evlist->cpus) {
		struct cpu_buffer *buffer = &evlist->buffers[evlist->buffer_count++];

		*buffer = (struct cpu_buffer){
			.evlist = evlist, .cpu = cpu, .ring_fd = -1, .wakeup.ring_fd = -1
		};
		int r = open_cpu_buffer(&opening, buffer);
		if (r == -ENODEV) {
			close_cpu_buffer(buffer);
			evlist->buffer_count--;
		} else if (r < 0) {
			return r;
		} else {
			cpuset_add(&opened, cpu);
		}
	}
	evlist->cpus = opened;
	*ret = TAKE(evlist);
	return 0;
}

int evlist_open(const struct evlist_config *spec, struct worker *worker, struct evlist **ret,
		struct error *err)
{
	int r = open_evlist(spec, worker, ret, err);

	/* The descriptors of earlier evlists may still be waiting to be closed. */
	if (r == -EMFILE && worker_close_all(worker))
		r = open_evlist(spec, worker, ret, err);
	if (r == -EMFILE)
		worker_close_all(worker);
	return r;
}

void evlist_free(struct evlist *evlist)
{
	if (!evlist)
		return;
	EVLIST_EACH_BUFFER(buffer, evlist)
		close_cpu_buffer(buffer);
	free(evlist->buffers);
	free(evlist->keys);
	free(evlist);
}
