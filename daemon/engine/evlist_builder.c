#include "engine/evlist_builder.h"

#include "engine/subscription_counters.h"
#include "filter/filter.h"
#include "perf/perf_fd.h"
#include "scope/trials.h"
#include "source/counter.h"

#define RING_DEFAULT_BYTES MIB
#define RINGS_DEFAULT_TOTAL_BYTES (16 * MIB)
#define RING_DEFAULT_MIN_BYTES (16 * KIB)
/* A copy of a stack takes its full size in the ring, however little of it was in use. */
#define COPY_RING_MIN_SAMPLES 4
#define COPY_RINGS_DEFAULT_TOTAL_BYTES (32 * MIB)
#define COPY_SAMPLE_EXTRA_BYTES (2 * KIB)

static int choose_cpus(struct subscription *sub, struct error *err)
{
	const struct cpuset *possible = &sub->runtime->possible;

	sub->config.cpus = cpuset_count(&sub->spec->cpus) ? sub->spec->cpus : *possible;
	CPUSET_EACH(cpu, &sub->config.cpus) {
		if (!cpuset_has(possible, cpu)) {
			error_set(err, EINVAL,
				  "this host has no CPU %d; /sys/devices/system/cpu/possible lists "
				  "those that it can have",
				  cpu);
			return spec_locate(sub->spec, "cpus", EINVAL, err);
		}
	}
	return 0;
}

/* When one task of a `pid` scope wakes another, the events of both count the hit. */
static bool is_counted_twice(const struct subscription *sub, size_t index)
{
	return sub->spec->pid && sub->sources.items[index].source.traits & SOURCE_HAS_TARGET;
}

/* Before Linux 5.7 a sample has no cgroup, which then follows from its task. */
static void choose_counting(struct subscription *sub)
{
	struct evlist_config *config = &sub->config;

	config->has_counters = source_list_is_counted(&sub->sources);
	if (!config->has_counters || !subscription_splits_by_task(sub))
		return;
	config->with_cgroups =
		sub->enricher.wanted & CONTEXT_CGROUP && perf_fd_supports(PERF_FEATURE_CGROUP);
	config->with_tasks = !config->with_cgroups || !subscription_splits_only_by_cgroup(sub);
	for (size_t i = 0; i < sub->spec->by.count; i++)
		sub->is_by_cpu |= sub->summary->keys[i].member == MEMBER_CPU;
}

static int choose_pmus(const struct subscription *sub, const struct counter *counter,
		       struct evsel *event, struct error *err)
{
	event->pmus = counter->pmus;
	event->pmu_count = counter->pmu_count;
	event->is_core = counter->is_core;
	for (size_t i = 0; i < counter->pmu_count; i++) {
		struct cpuset cpus = counter->pmus[i].cpus;

		cpuset_intersect(&cpus, &sub->config.cpus);
		if (cpuset_count(&cpus))
			return 0;
	}
	if (!counter->pmu_count || !cpuset_count(&sub->spec->cpus))
		return 0;
	error_set(err, EINVAL,
		  "the PMU of %s is on none of these; see its file cpumask or cpus in %s",
		  event->name, COUNTER_PATHS->pmus);
	return spec_locate(sub->spec, "cpus", EINVAL, err);
}

static bool may_come_twice(const struct subscription *sub, size_t index)
{
	const struct runtime *runtime = sub->runtime;

	return is_counted_twice(sub, index) && !runtime->catalog.is_offline &&
	       trials_deliver_to_target(runtime->catalog.tracefs, &runtime->online,
					runtime->worker);
}

static size_t size_for_copies(const struct spec *spec, size_t samples)
{
	size_t bytes = RING_DEFAULT_MIN_BYTES;

	while (bytes < samples * (spec->unwind_bytes + COPY_SAMPLE_EXTRA_BYTES) &&
	       bytes < EVLIST_DEFAULT_RING_MAX_BYTES)
		bytes *= 2;
	return bytes;
}

static int choose_ring_for_copies(struct subscription *sub, unsigned cpu_count, struct error *err)
{
	struct evlist_config *config = &sub->config;
	const struct spec *spec = sub->spec;

	/* Waking up would cost more than unwinding does. */
	config->is_unhurried = spec->frequency;
	config->ring_min_bytes = size_for_copies(spec, COPY_RING_MIN_SAMPLES);
	if (!config->ring_is_default && config->ring_bytes < config->ring_min_bytes) {
		error_set(err, EINVAL,
			  "each sample takes %zu KiB with 'unwind = dwarf'; give at least %zuK, or "
			  "lower unwind_size",
			  (size_t)spec->unwind_bytes / KIB, config->ring_min_bytes / KIB);
		return spec_locate(spec, "buffer", EINVAL, err);
	}
	if (!config->ring_is_default)
		return 0;
	/* Timed samples come in no bursts, so room for a second of them will do. */
	config->ring_bytes =
		spec->frequency ? size_for_copies(spec, MAX(spec->frequency, COPY_RING_MIN_SAMPLES))
				: EVLIST_DEFAULT_RING_MAX_BYTES;
	while (config->ring_bytes > config->ring_min_bytes &&
	       config->ring_bytes * cpu_count > COPY_RINGS_DEFAULT_TOTAL_BYTES)
		config->ring_bytes /= 2;
	return 0;
}

static int choose_ring(struct subscription *sub, struct error *err)
{
	struct evlist_config *config = &sub->config;
	bool needs_samples = sub->scope.is_open_to_all || !spec_only_counts(sub->spec);
	struct cpuset cpus = sub->runtime->online;

	for (size_t i = 0; i < sub->sources.count; i++)
		needs_samples |= !(sub->sources.items[i].source.traits & SOURCE_CAN_COUNT) ||
				 is_counted_twice(sub, i);
	if (config->has_counters ? !subscription_splits_by_task(sub) : !needs_samples)
		return 0;
	config->ring_is_default = !sub->spec->buffer_bytes;
	config->ring_bytes = sub->spec->buffer_bytes ?: RING_DEFAULT_BYTES;
	if (!sub->pairs)
		cpuset_intersect(&cpus, &config->cpus);
	if (spec_unwinds(sub->spec))
		return choose_ring_for_copies(sub, cpuset_count(&cpus), err);
	while (config->ring_is_default && config->ring_bytes > RING_DEFAULT_MIN_BYTES &&
	       config->ring_bytes * cpuset_count(&cpus) > RINGS_DEFAULT_TOTAL_BYTES)
		config->ring_bytes /= 2;
	return 0;
}

/* A summary of calls by their task needs no fields, unless it must tell outsiders from idling. */
static bool needs_fields(const struct subscription *sub, const struct event_source *source)
{
	return !(source->traits & SOURCE_IS_CALL) || source->rewrite || !sub->summary ||
	       summary_reads_fields(sub->summary) || sub->pairs || sub->keep ||
	       sub->spec->subject || (sub->runtime->self.in_pid_namespace && !sub->spec->pid);
}

static void choose_sample_type(const struct subscription *sub, const struct event_source *source,
			       struct evsel *event)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned stack = event->is_end ? 0 : sub->spec->stack;

	if (!sub->config.ring_bytes || sub->config.has_counters) {
		attr->sample_period = 0;
		return;
	}
	/* With PERF_SAMPLE_PERIOD the kernel writes a hit once, whatever its weight. A call has
	 * none. */
	if (attr->sample_period == 1 && !(source->traits & SOURCE_IS_CALL))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (!needs_fields(sub, source))
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
	if (sub->enricher.wanted & CONTEXT_CGROUP)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	if (stack && spec_unwinds(sub->spec)) {
		sample_ask_for_user_stack(attr, sub->spec->unwind_bytes);
		stack &= ~STACK_USER;
	}
	if (stack) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_kernel = !(stack & STACK_KERNEL);
		attr->exclude_callchain_user = !(stack & STACK_USER);
	}
}

static bool can_wake(const struct subscription *sub)
{
	for (size_t i = 0; i < sub->sources.count; i++)
		if (!(sub->sources.items[i].source.traits & SOURCE_CAN_OPEN_TWICE))
			return false;
	return sub->config.ring_bytes;
}

/* Adds the event of a source, or one of its extras. */
static int add_event(struct subscription *sub, size_t index, const struct source_extra *extra,
		     bool wakes, struct error *err)
{
	const struct source_item *item = &sub->sources.items[index];
	CLEANUP(text_clear) struct text filter = { 0 };
	const struct spec *spec = sub->spec;
	struct evsel event = {
		.name = item->source.format->name,
		.attr = item->source.attr,
		.is_end = index >= sub->sources.start_count,
		.optional = !item->is_named,
		.weighted = item->source.traits & SOURCE_IS_WEIGHTED,
	};

	if (wakes)
		event.wakeup = item->source.traits & SOURCE_CAN_SIGNAL ? EVSEL_WAKEUP_SIGNAL
								       : EVSEL_WAKEUP_EVENT;
	if (item->source.counter && choose_pmus(sub, item->source.counter, &event, err) < 0)
		return -EINVAL;

	/* Nothing may hide an end. Even the start's own thread can move to another CPU or cgroup.
	 */
	bool in_any_task = (event.is_end && !pairs_stay_in_thread(sub->pairs)) ||
			   (extra && extra->is_observer);
	const char *own_filter = extra ? extra->filter : item->filter;

	event.unscoped = in_any_task || (event.is_end && (cpuset_count(&spec->cpus) || !spec->pid));
	choose_sample_type(sub, &item->source, &event);
	if (event.attr.type == PERF_TYPE_TRACEPOINT && event.attr.sample_period > 1 &&
	    !sub->runtime->catalog.is_offline)
		event.surplus_samples = trials_surplus_samples(
			sub->runtime->catalog.tracefs, &sub->runtime->online, sub->runtime->worker);
	if (!event.unscoped && may_come_twice(sub, index))
		event.attr.sample_type |= PERF_SAMPLE_STREAM_ID;
	if (may_come_twice(sub, index) && spec->sample_every > 1) {
		error_set(err, EINVAL,
			  "cannot go with pid for %s, whose hits the kernel counts twice when both "
			  "tasks are in the scope; use max_rate, or unit",
			  event.name);
		return spec_locate(spec, "sample_every", EINVAL, err);
	}

	bool leaves_self_out = item->source.traits & SOURCE_CAN_FILTER && !in_any_task &&
			       (event.unscoped || !spec->pid);

	bool sees_sigio = item->source.traits & SOURCE_IS_SIGNAL;

	if (own_filter)
		text_printf(&filter, leaves_self_out || sees_sigio ? "(%s) && " : "%s", own_filter);
	if (leaves_self_out)
		self_put_filter(&sub->runtime->self, sub->client_pid, &item->source, &filter);
	if (sees_sigio) {
		text_puts(&filter, leaves_self_out ? " && " : "");
		self_put_signal_filter(&sub->runtime->self, &filter);
	}
	if (filter.length > FILTER_KERNEL_MAX) {
		error_set(err, E2BIG,
			  "with the test that leaves out the daemon itself, it compiles to %zu "
			  "bytes, more than the kernel's limit of %d; split the subscription",
			  filter.length, FILTER_KERNEL_MAX);
		return spec_locate(spec, event.is_end ? "until_filter" : "filter", E2BIG, err);
	}
	event.filter = filter.data;
	return filter.failed || evlist_config_add(&sub->config, &event) < 0 ? error_no_memory(err)
									    : 0;
}

int evlist_builder_run(struct subscription *sub, struct error *err)
{
	choose_counting(sub);

	int r = choose_cpus(sub, err) ?: choose_ring(sub, err);
	bool wakes = can_wake(sub);

	for (size_t i = 0; i < sub->sources.count && r == 0; i++)
		r = add_event(sub, i, NULL, wakes, err);

	const struct source_extra *extra;
	unsigned source;

	for (size_t i = 0; r == 0 && (extra = source_list_extra(&sub->sources, i, &source)); i++)
		r = add_event(sub, source, extra, wakes, err);
	return r;
}
