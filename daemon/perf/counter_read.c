/* Reads an evlist's counters, on the loop. */
#include <unistd.h>

#include "perf/cpu_counters.h"

/* The kernel refuses to read an inherited group while a child is being born or is exiting. */
#define READ_TRIES 5

bool counter_group_read(const struct counter_group *group, struct group_values *ret)
{
	ssize_t size = -1;

	for (int try = 0; try < READ_TRIES && size < 0; try++)
		size = read(group->members[0].fd, ret, sizeof(*ret));
	if (size <= 0)
		return false;

	/* A CPU that goes offline breaks its groups up, and each member keeps its last count. */
	for (size_t i = 1; ret->count != group->count && i < group->count; i++)
		if (read(group->members[i].fd, &ret->members[i].value,
			 sizeof(ret->members[i].value)) <= 0)
			return false;
	return true;
}

static inline uint64_t advance(uint64_t *last, uint64_t now)
{
	uint64_t step = now > *last ? now - *last : 0;

	*last += step;
	return step;
}

void counter_group_advance(struct counter_group *group, const struct group_values *values,
			   struct counter_reading *reading)
{
	reading->count = 0;
	if (group->has_own_leader)
		group->members[0].last = values->members[0].value;
	for (size_t i = group->has_own_leader; i < group->count; i++) {
		reading->events[reading->count] = group->members[i].event;
		reading->counts[reading->count++] =
			advance(&group->members[i].last, values->members[i].value);
	}

	uint64_t enabled_ns = advance(&group->enabled_ns, values->enabled_ns);

	reading->running_ns = advance(&group->running_ns, values->running_ns);
	reading->enabled_ns =
		group->is_software ? reading->running_ns : MAX(enabled_ns, reading->running_ns);
}

/*
 * A thread's event on one CPU counts as enabled while the thread runs on any, so the kernel's
 * times would make every counter look shared. The software group runs exactly when the others
 * could.
 */
static void read_groups(struct cpu_buffer *buffer)
{
	struct cpu_counters *counters = buffer->counters;
	struct evlist *evlist = buffer->evlist;
	struct sample no_task = { .cpu = buffer->cpu, .pid = -1, .tid = -1 };
	struct counter_reading reading = { .task = &no_task, .cpu = buffer->cpu };
	struct group_values values;
	uint64_t could_run_ns = 0;

	for (size_t i = 0; i < counters->group_count; i++) {
		struct counter_group *group = &counters->groups[i];
		bool is_read = counter_group_read(group, &values);

		if (group->is_software)
			could_run_ns = is_read ? values.running_ns : group->running_ns;
		if (!is_read)
			continue;
		values.enabled_ns = MAX(could_run_ns, values.running_ns);
		counter_group_advance(group, &values, &reading);
		if (reading.count)
			evlist->handler->counters(evlist->userdata, &reading);
	}
}

void evlist_set_probes(struct evlist *evlist, bool enabled)
{
	EVLIST_EACH_BUFFER(buffer, evlist)
		if (buffer->counters && buffer->counters->probe_fd >= 0)
			perf_fd_set_enabled(buffer->counters->probe_fd, enabled);
}

void evlist_read_counters(struct evlist *evlist)
{
	evlist_set_probes(evlist, false);
	if (evlist->ring_bytes)
		drain_sideband(evlist->drain);
	EVLIST_EACH_BUFFER(buffer, evlist) {
		if (evlist->ring_bytes)
			counter_slices_flush(buffer);
		else
			read_groups(buffer);
	}
}
