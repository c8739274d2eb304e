#include "engine/evlist_builder.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "filter/filter.h"

#define RING_DEFAULT_BYTES MIB
#define RINGS_DEFAULT_TOTAL_BYTES (16 * MIB)
#define RING_DEFAULT_MIN_BYTES (16 * KIB)

static int choose_cpus(const struct spec *spec, const struct runtime *runtime, struct cpuset *ret,
		       struct error *err)
{
	*ret = cpuset_count(&spec->cpus) ? spec->cpus : runtime->possible;
	CPUSET_EACH(cpu, ret) {
		if (!cpuset_has(&runtime->possible, cpu)) {
			error_set(err, EINVAL,
				  "this host has no CPU %d; /sys/devices/system/cpu/possible lists "
				  "those that it can have",
				  cpu);
			return spec_locate(spec, "cpus", EINVAL, err);
		}
	}
	return 0;
}

static size_t choose_ring_bytes(const struct subscription *subscription,
				const struct blueprint *blueprint, const struct runtime *runtime)
{
	bool needs_samples = !spec_only_counts(subscription->spec);
	struct cpuset cpus = runtime->online;
	size_t bytes = RING_DEFAULT_BYTES;

	for (size_t i = 0; i < subscription->sources.count; i++)
		needs_samples |= blueprint->events[i].weighted;
	if (!needs_samples)
		return 0;
	if (subscription->spec->buffer_bytes)
		return subscription->spec->buffer_bytes;
	if (!subscription->pairs)
		cpuset_intersect(&cpus, &blueprint->scope.cpus);
	while (bytes > RING_DEFAULT_MIN_BYTES &&
	       bytes * cpuset_count(&cpus) > RINGS_DEFAULT_TOTAL_BYTES)
		bytes /= 2;
	return bytes;
}

static int add_filter(struct blueprint *blueprint, const struct subscription *subscription,
		      size_t index, const struct self *self, struct error *err)
{
	const char *own = subscription->sources.filters[index];
	struct evsel *event = &blueprint->events[index];
	CLEANUP(text_clear) struct text filter = { 0 };

	if (own)
		text_printf(&filter, self ? "(%s) && " : "%s", own);
	if (self)
		self_put_filter(self, subscription->client_pid,
				subscription->sources.formats[index], &filter);
	if (filter.length > FILTER_KERNEL_MAX) {
		error_set(err, E2BIG,
			  "with the test that leaves out the daemon itself, it compiles to %zu "
			  "bytes, more than the kernel's limit of 4095; split the subscription",
			  filter.length);
		return spec_locate(subscription->spec, event->is_end ? "until_filter" : "filter",
				   E2BIG, err);
	}
	if (filter.failed || (filter.length && strv_add(&blueprint->filters, filter.data) < 0))
		return error_no_memory(err);
	if (filter.length)
		event->filter = blueprint->filters.items[blueprint->filters.count - 1];
	return 0;
}

static int draw_event(struct blueprint *blueprint, const struct subscription *subscription,
		      size_t index, const struct runtime *runtime, struct error *err)
{
	const struct source_list *sources = &subscription->sources;
	const struct event_format *format = sources->formats[index];
	const struct spec *spec = subscription->spec;
	struct evsel *event = &blueprint->events[index];

	event->name = source_list_name(sources, index);
	if (!format) {
		event->kind = EVLIST_CPU_CLOCK;
		return 0;
	}
	event->kind = EVLIST_TRACEPOINT;
	event->id = format->id;
	event->is_end = index >= sources->start_count;
	event->optional = !strv_contains(&sources->named, event->name);
	event->weighted = source_list_is_weighted(sources, index);

	/* Nothing may hide an end. Even its own thread can move to another CPU or cgroup. */
	bool any_task = event->is_end && !pairs_stay_in_thread(subscription->pairs);

	event->unscoped = any_task || (event->is_end && (cpuset_count(&spec->cpus) || !spec->pid));

	bool may_be_self = event->unscoped || !spec->pid;

	return add_filter(blueprint, subscription, index,
			  may_be_self && !any_task ? &runtime->self : NULL, err);
}

int blueprint_draw(struct blueprint *blueprint, const struct subscription *subscription,
		   const struct runtime *runtime, struct error *err)
{
	const struct spec *spec = subscription->spec;
	size_t count = subscription->sources.count;

	*blueprint = (struct blueprint){ .scope.cgroup_fd = -1 };
	blueprint->events = calloc(count + 1, sizeof(*blueprint->events));
	if (!blueprint->events)
		return error_no_memory(err);

	int r = choose_cpus(spec, runtime, &blueprint->scope.cpus, err);

	for (size_t i = 0; i < count && r == 0; i++)
		r = draw_event(blueprint, subscription, i, runtime, err);
	blueprint->evlist = (struct evlist_config){
		.events = blueprint->events,
		.event_count = count,
		.online = &runtime->online,
		.scope = &blueprint->scope,
		.ring_bytes = choose_ring_bytes(subscription, blueprint, runtime),
		.period = spec->frequency ? NS_PER_S / spec->frequency : spec->sample_every,
		.kernel_stack = spec->stack & STACK_KERNEL,
		.user_stack = spec->stack & STACK_USER,
		.cgroup = subscription->context & CONTEXT_CGROUP,
	};
	return r;
}

void blueprint_clear(struct blueprint *blueprint)
{
	free(TAKE(blueprint->events));
	strv_clear(&blueprint->filters);
}

void blueprint_put_signature(const struct blueprint *blueprint,
			     const struct subscription *subscription, struct text *out)
{
	const struct spec *spec = subscription->spec;
	const struct evlist_config *evlist = &blueprint->evlist;

	/* The default ring follows the number of CPUs, which is no reason to open it again. */
	text_printf(out, "%d %" PRIu64 " %" PRIu64 " %" PRIu64 " %u %u %s", evlist->ring_bytes > 0,
		    spec->buffer_bytes, evlist->period, spec->pid, subscription->context,
		    spec->stack, spec->subject ?: "");
	CPUSET_EACH(cpu, &spec->cpus)
		text_printf(out, ",%d", cpu);
	for (const struct evsel *event = evlist->events;
	     event < evlist->events + evlist->event_count; event++)
		text_printf(out, "\n%s %" PRIu32 " %d %d %s", event->name, event->id, event->is_end,
			    event->unscoped, event->filter ?: "");
}
