/* Opens and frees an evlist. All of this blocks, and runs on the worker. */
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/memory.h"
#include "perf/cpu_counters.h"
#include "perf/explain.h"

/* The kernel's PERF_MAX_TRACE_SIZE, and room for the rest of a sample and a LOST record. */
#define RAW_MAX_BYTES (8 * KIB + 256)
#define CALLCHAIN_MAX_BYTES (2 * sizeof(uint64_t) * PERF_MAX_STACK_DEPTH)
#define WAKEUP_MAX_BYTES (512 * KIB)
/* About what the kernel takes for an event, its file and its filter. */
#define EVENT_BYTES (2 * KIB)

DEFINE_CLEANUP(struct evlist *, evlist_free);

struct opening {
	const struct evlist_config *config;
	const struct evlist_target *target;
	struct evlist *evlist;
	bool with_wakeup_events;
	bool *left_out; /* by event */
	unsigned **counter_plan;
	struct error *err;
};

/* Returns a filtered, disabled descriptor. */
static int open_one(struct opening *opening, const struct evsel *event,
		    const struct perf_event_attr *attr, int tid, int cpu)
{
	int cgroup_fd = event->unscoped ? -1 : opening->target->cgroup_fd;
	int fd = perf_fd_open(attr, cgroup_fd >= 0 ? cgroup_fd : tid, cgroup_fd >= 0, cpu);

	if (fd < 0)
		return explain_event(opening->err, fd, attr, event->name, cpu);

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
	const struct evsel *event = &opening->config->events[index];
	struct perf_event_attr attr;
	struct perf_fd_counts counts;
	int fd, r = 0;

	/* An event that gives samples has one PMU on a CPU, at most. */
	for (size_t pmu = 0; !evsel_attr_on(event, pmu, buffer->cpu, &attr); pmu++)
		if (pmu + 1 == event->pmu_count)
			return 0;
	if (event->is_core && buffer == opening->evlist->buffers &&
	    (r = cpu_counters_check_slot(event->name, attr, buffer->cpu, opening->err)) < 0)
		return r;
	perf_fd_prepare(&attr);
	attr.inherit = tid > 0;
	if (opening->with_wakeup_events && event->wakeup == EVSEL_WAKEUP_EVENT) {
		struct perf_event_attr copy = attr;

		wakeup_event_adapt(&copy);
		if ((fd = open_one(opening, event, &copy, tid, buffer->cpu)) < 0)
			return fd;
		r = wakeup_event_add(&buffer->wakeup, fd);
	}
	attr.enable_on_exec = tid > 0 && opening->target->from_exec;
	if ((fd = open_one(opening, event, &attr, tid, buffer->cpu)) < 0)
		return fd;
	if (r == 0 && buffer->ring_fd >= 0)
		r = perf_fd_set_output(fd, buffer->ring_fd);
	if (r == 0 && opening->evlist->wakes && event->wakeup == EVSEL_WAKEUP_SIGNAL)
		r = wakeup_signal_add(&buffer->signal, fd);
	perf_fd_read(fd, &counts);
	buffer->events[buffer->event_count++] = (struct cpu_event){
		.id = counts.id,
		.fd = fd,
		.index = index,
		.sample_type = attr.sample_type,
		.config = attr.config,
		.type = attr.type,
		.surplus_samples = event->surplus_samples,
		.is_end = event->is_end,
		.starts_at_exec = attr.enable_on_exec,
	};
	return r < 0 ? error_set(opening->err, r, "cannot give %s a ring: %m", event->name) : 0;
}

static int open_evsel(struct opening *opening, struct cpu_buffer *buffer, unsigned index)
{
	const struct evsel *event = &opening->config->events[index];
	const struct evlist_target *target = opening->target;

	if (!event->unscoped && !cpuset_has(&opening->config->cpus, buffer->cpu))
		return 0;
	if (event->unscoped || !target->tids)
		return open_cpu_event(opening, buffer, index, -1);
	for (size_t i = 0; i < target->tid_count; i++) {
		int r = open_cpu_event(opening, buffer, index, target->tids[i]);

		if (r < 0 && r != -ESRCH)
			return r;
	}
	return 0;
}

static int open_rings(struct opening *opening, struct cpu_buffer *buffer)
{
	struct evlist *evlist = opening->evlist;

	buffer->ring_fd = perf_fd_open_dummy(
		buffer->cpu,
		MIN(evlist->ring_bytes / 4, evlist->is_unhurried ? SIZE_MAX : WAKEUP_MAX_BYTES));
	if (buffer->ring_fd < 0)
		return explain_open(opening->err, buffer->ring_fd, "a perf event", buffer->cpu);

	int r = ring_map(&buffer->ring.source.ring, buffer->ring_fd, evlist->ring_bytes);

	if (r == 0 && opening->with_wakeup_events) {
		r = wakeup_event_open(&buffer->wakeup, buffer->cpu);
		if (buffer->wakeup.ring_fd < 0)
			return explain_open(opening->err, r, "a perf event", buffer->cpu);
	}
	return r < 0 ? explain_map(opening->err, r, evlist->ring_bytes, cpuset_count(&evlist->cpus))
		     : 0;
}

static size_t events_per_cpu(const struct opening *opening)
{
	return opening->config->count * MAX(opening->target->tid_count, 1);
}

/* The kernel gives ENODEV both for an offline CPU and for an event that it cannot start. */
static bool is_online(struct worker *worker, int cpu)
{
	int fd = perf_fd_open_dummy(cpu, 0);

	if (fd >= 0)
		worker_close(worker, fd);
	return fd != -ENODEV;
}

static int open_counters(struct opening *opening, struct cpu_buffer *buffer)
{
	int r = cpu_counters_open(buffer, opening->config, opening->target, opening->counter_plan,
				  opening->err);

	return r == -ENODEV && is_online(opening->evlist->worker, buffer->cpu) ? -EOPNOTSUPP : r;
}

static int open_buffer(struct opening *opening, struct cpu_buffer *buffer)
{
	const struct evlist_config *config = opening->config;

	buffer->events = calloc(events_per_cpu(opening) + 1, sizeof(*buffer->events));
	if (!buffer->events)
		return error_no_memory(opening->err);

	int r = config->ring_bytes ? open_rings(opening, buffer) : 0;

	if (r == 0 && config->has_counters)
		return open_counters(opening, buffer);
	for (unsigned i = 0; i < config->count && r == 0; i++) {
		r = opening->left_out[i] ? 0 : open_evsel(opening, buffer, i);
		if (r == -ENODEV && is_online(opening->evlist->worker, buffer->cpu))
			r = error_set(opening->err, EOPNOTSUPP,
				      "the kernel cannot give %s to perf (ENODEV, though CPU %d is "
				      "online); use the events that it is made from",
				      config->events[i].name, buffer->cpu);
		if ((r == -EPERM || r == -EINVAL || r == -EOPNOTSUPP) &&
		    config->events[i].optional) {
			log_warning("leaving out %s: the kernel keeps it from perf",
				    config->events[i].name);
			opening->left_out[i] = true;
			r = 0;
		}
	}
	return r;
}

static void close_buffer(struct cpu_buffer *buffer)
{
	struct worker *worker = buffer->evlist->worker;

	ring_unmap(&buffer->ring.source.ring);
	ring_unmap(&buffer->wakeup.ring);
	for (size_t i = 0; i < buffer->event_count; i++)
		worker_close(worker, buffer->events[i].fd);
	for (size_t i = 0; i < buffer->wakeup.count; i++)
		worker_close(worker, buffer->wakeup.fds[i]);
	cpu_counters_close(buffer);
	worker_close(worker, buffer->ring_fd);
	worker_close(worker, buffer->wakeup.ring_fd);
	free(buffer->events);
	free(buffer->wakeup.fds);
	free(buffer->signal.fds);
}

static struct cpuset cpus_of(const struct evlist_config *config, const struct cpuset *online)
{
	struct cpuset cpus = *online;

	for (size_t i = 0; i < config->count; i++)
		if (config->events[i].unscoped)
			return cpus;
	cpuset_intersect(&cpus, &config->cpus);
	return cpus;
}

/* How many wake-up events each CPU gets: none if it would need too many. */
static size_t count_wakeup_events(const struct evlist_config *config, size_t thread_count)
{
	size_t count = 0;

	for (size_t i = 0; i < config->count; i++)
		if (config->events[i].wakeup == EVSEL_WAKEUP_EVENT)
			count += MAX(thread_count, 1);
	return count <= WAKEUP_EVENTS_MAX ? count : 0;
}

size_t evlist_memory_needed(const struct evlist_config *config, const struct cpuset *online,
			    size_t thread_count)
{
	size_t page = sysconf(_SC_PAGESIZE), events = config->count * MAX(thread_count, 1),
	       bytes = 0;
	struct cpuset cpus = cpus_of(config, online);

	if (config->ring_bytes) {
		size_t copies = count_wakeup_events(config, thread_count);

		bytes = ring_data_size(config->ring_bytes, page) + (copies ? 3 : 1) * page;
		events += 1 + (copies ? copies + 1 : 0);
	}
	return (bytes + events * EVENT_BYTES) * cpuset_count(&cpus);
}

size_t evlist_memory(const struct evlist *evlist)
{
	return evlist->memory_bytes;
}

/* The threads of a `pid` scope are known only now, so no plan has counted all their events. */
static int charge(struct opening *opening)
{
	size_t bytes = evlist_memory_needed(opening->config, opening->target->online,
					    opening->target->tid_count);

	if (opening->target->tid_count > 1 &&
	    memory_used_by(MEMORY_RINGS) + bytes > memory_budget())
		return error_set(opening->err, ENOBUFS,
				 "the events of %zu threads need %.1f MiB, more than is left of "
				 "the budget of %.1f MiB; use unit or cgroup, or raise max_memory",
				 opening->target->tid_count, (double)bytes / MIB,
				 (double)memory_budget() / MIB);
	opening->evlist->memory_bytes = bytes;
	memory_charge(MEMORY_RINGS, (ptrdiff_t)bytes);
	return 0;
}

/* Derives from the config all that the evlist must know about its events. */
static void read_config(struct opening *opening)
{
	const struct evlist_config *config = opening->config;
	struct evlist *evlist = opening->evlist;

	evlist->is_sideband = config->is_sideband;
	evlist->has_counters = config->has_counters;
	evlist->is_unhurried = config->is_unhurried;
	if (config->ring_bytes)
		evlist->ring_bytes = ring_data_size(config->ring_bytes, sysconf(_SC_PAGESIZE));
	opening->with_wakeup_events = count_wakeup_events(config, opening->target->tid_count);
	evlist->hits_are_samples = evlist->wakes = true;
	for (const struct evsel *event = config->events; event < config->events + config->count;
	     event++) {
		size_t max_bytes =
			RAW_MAX_BYTES + event->attr.sample_stack_user +
			(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? CALLCHAIN_MAX_BYTES : 0);

		evlist->record_max_bytes = MAX(evlist->record_max_bytes, max_bytes);
		evlist->hits_are_samples &=
			!event->weighted && !event->attr.freq && event->attr.sample_period <= 1;
		evlist->wakes &=
			event->wakeup == EVSEL_WAKEUP_SIGNAL ||
			(event->wakeup == EVSEL_WAKEUP_EVENT && opening->with_wakeup_events);
		/* A wake-up event also fires for the hits that a period passes over. */
		evlist->lingers |=
			event->wakeup == EVSEL_WAKEUP_EVENT && event->attr.sample_period > 1;
	}
	evlist->lingers |= events_per_cpu(opening) > WAKEUP_EVENTS_MAX;
	evlist->cpus = cpus_of(config, opening->target->online);
}

static int keep_first_tids(struct opening *opening)
{
	const struct evlist_target *target = opening->target;
	struct evlist *evlist = opening->evlist;

	if (!evlist->has_counters || !evlist->ring_bytes || !target->tid_count || target->from_exec)
		return 0;
	if (!(evlist->first_tids = calloc(target->tid_count, sizeof(pid_t))))
		return error_no_memory(opening->err);
	memcpy(evlist->first_tids, target->tids, target->tid_count * sizeof(pid_t));
	evlist->first_tid_count = target->tid_count;
	return 0;
}

static int open_evlist(const struct evlist_config *config, const struct evlist_target *target,
		       struct worker *worker, struct evlist **ret, struct error *err)
{
	static const struct evlist_handler no_handler;
	CLEANUP(evlist_freep) struct evlist *evlist = calloc(1, sizeof(*evlist));
	CLEANUP(freep) bool *left_out = calloc(config->count + 1, sizeof(*left_out));
	CLEANUP(freep) unsigned *counter_plan = NULL;
	struct opening opening = {
		config,    target, evlist, .left_out = left_out, .counter_plan = &counter_plan,
		.err = err
	};
	struct cpuset opened = { 0 };

	if (!evlist || !left_out ||
	    !(evlist->buffers = calloc(cpuset_count(target->online) + 1, sizeof(*evlist->buffers))))
		return error_no_memory(err);
	evlist->worker = worker;
	evlist->handler = &no_handler;
	read_config(&opening);
	if (charge(&opening) < 0)
		return -ENOBUFS;
	if (keep_first_tids(&opening) < 0)
		return -ENOMEM;
	CPUSET_EACH(cpu, &evlist->cpus) {
		struct cpu_buffer *buffer = &evlist->buffers[evlist->buffer_count++];

		*buffer = (struct cpu_buffer){
			.evlist = evlist, .cpu = cpu, .ring_fd = -1, .wakeup.ring_fd = -1
		};

		int r = open_buffer(&opening, buffer);

		if (r == -ENODEV) {
			close_buffer(buffer);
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

int evlist_open(const struct evlist_config *config, const struct evlist_target *target,
		struct worker *worker, struct evlist **ret, struct error *err)
{
	int r = open_evlist(config, target, worker, ret, err);

	/* The descriptors of earlier evlists may still be waiting to be closed, with their
	 * breakpoints. */
	if ((r == -EMFILE || r == -ENOSPC) && worker_close_all(worker))
		r = open_evlist(config, target, worker, ret, err);
	if (r == -EMFILE)
		worker_close_all(worker);
	return r;
}

void evlist_free(struct evlist *evlist)
{
	if (!evlist)
		return;
	EVLIST_EACH_BUFFER(buffer, evlist)
		close_buffer(buffer);
	memory_charge(MEMORY_RINGS, -(ptrdiff_t)evlist->memory_bytes);
	free(evlist->first_tids);
	free(evlist->buffers);
	free(evlist);
}
