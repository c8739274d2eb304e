/* Opens the counters of one CPU, in groups. All of this blocks, and runs on the worker. */
#include "base/cleanup.h"
#include "perf/cpu_counters.h"
#include "perf/explain.h"

#define SOFTWARE_GROUP 1

/* One counter of one PMU on this CPU. */
struct choice {
	const struct evsel *event;
	struct perf_event_attr attr;
	unsigned *group; /* its number in the plan, which is 0 until it has one */
};

struct opening {
	struct cpu_buffer *buffer;
	const struct evlist_config *config;
	const struct evlist_target *target;
	struct choice *choices;
	size_t choice_count;
	unsigned last_group;
	struct error *err;
};

static int open_member(struct perf_event_attr attr, int target, bool is_cgroup, int cpu,
		       int leader_fd)
{
	perf_fd_prepare(&attr);
	attr.disabled = leader_fd < 0;
	attr.read_format = leader_fd < 0 ? GROUP_READ_FORMAT : 0;
	return perf_fd_open_in_group(&attr, target, is_cgroup, cpu, leader_fd);
}

/*
 * The kernel accepts any group that would fit an empty PMU. But the NMI watchdog and others pin
 * counters, and a group that needs those too would never run. So the group is tried: when it is
 * pinned itself, a read gives nothing if it did not get onto the PMU.
 */
static int try_group(const struct perf_event_attr *attrs, size_t count, int cpu)
{
	int fds[EVLIST_COUNTERS_MAX], r = 0;
	struct group_values values;
	size_t opened = 0;

	for (; opened < count; opened++) {
		struct perf_event_attr attr = attrs[opened];

		attr.pinned = !opened;
		if ((r = fds[opened] = open_member(attr, -1, false, cpu, opened ? fds[0] : -1)) < 0)
			break;
	}
	if (opened && opened == count) {
		perf_fd_set_enabled(fds[0], true);
		r = read(fds[0], &values, sizeof(values)) > 0 ? 0 : -ENOSPC;
	}
	while (opened)
		close(fds[--opened]);
	return r;
}

int cpu_counters_check_slot(const char *name, struct perf_event_attr attr, int cpu,
			    struct error *err)
{
	attr.sample_period = attr.freq = 0;

	int r = try_group(&attr, 1, cpu);

	return r < 0 ? explain_event(err, r, &attr, name, cpu) : 0;
}

static bool share_pmu(const struct choice *a, const struct choice *b)
{
	return a->event->is_core ? b->event->is_core : a->attr.type == b->attr.type;
}

static bool fits(const struct opening *opening, const struct choice *choice, unsigned group)
{
	struct perf_event_attr attrs[EVLIST_COUNTERS_MAX];
	size_t count = 0;

	for (const struct choice *each = opening->choices; each < choice; each++) {
		if (*each->group != group)
			continue;
		if (!share_pmu(each, choice) || count + 1 == ARRAY_SIZE(attrs))
			return false;
		attrs[count++] = each->attr;
	}
	attrs[count++] = choice->attr;
	return count > 1 && try_group(attrs, count, opening->buffer->cpu) == 0;
}

/* A counter joins the first group that has room for it. Later CPUs with its PMU do the same. */
static int choose_group(struct opening *opening, struct choice *choice)
{
	if (choice->attr.type == PERF_TYPE_SOFTWARE || choice->attr.type == PERF_TYPE_BREAKPOINT)
		*choice->group = SOFTWARE_GROUP;
	for (unsigned group = SOFTWARE_GROUP + 1; !*choice->group && group <= opening->last_group;
	     group++)
		if (fits(opening, choice, group))
			*choice->group = group;
	if (*choice->group)
		return 0;
	*choice->group = ++opening->last_group;
	return cpu_counters_check_slot(choice->event->name, choice->attr, opening->buffer->cpu,
				       opening->err);
}

static int make_plan(struct opening *opening, unsigned **plan)
{
	const struct evlist_config *config = opening->config;
	size_t total = 1, at = 0;
	int r = 0;

	for (size_t i = 0; i < config->count; i++)
		total += MAX(config->events[i].pmu_count, 1);
	if ((!*plan && !(*plan = calloc(total, sizeof(**plan)))) ||
	    !(opening->choices = calloc(total, sizeof(*opening->choices))))
		return error_no_memory(opening->err);
	for (const struct evsel *event = config->events; event < config->events + config->count;
	     event++) {
		for (size_t pmu = 0; pmu < MAX(event->pmu_count, 1); pmu++, at++) {
			struct choice *choice = &opening->choices[opening->choice_count];

			*choice = (struct choice){ event, .group = &(*plan)[at] };
			opening->last_group = MAX(opening->last_group, *choice->group);
			opening->choice_count +=
				evsel_attr_on(event, pmu, opening->buffer->cpu, &choice->attr);
		}
	}
	for (size_t i = 0; i < opening->choice_count && r == 0; i++)
		r = choose_group(opening, &opening->choices[i]);
	return r;
}

/* tid is -1 for all tasks, or for all those of the target's cgroup. */
static int open_for(struct opening *opening, struct perf_event_attr attr, const char *name, int tid,
		    int leader_fd)
{
	int cgroup_fd = opening->target->cgroup_fd, cpu = opening->buffer->cpu;

	attr.inherit = tid > 0;
	attr.enable_on_exec = tid > 0 && leader_fd < 0 && opening->target->from_exec;

	int fd =
		open_member(attr, cgroup_fd >= 0 ? cgroup_fd : tid, cgroup_fd >= 0, cpu, leader_fd);

	return fd < 0 ? explain_event(opening->err, fd, &attr, name, cpu) : fd;
}

static int give_ring(struct opening *opening, int fd, uint64_t *ret_id)
{
	int r = perf_fd_set_output(fd, opening->buffer->ring_fd);

	*ret_id = perf_fd_id(fd);
	return r < 0 ? error_set(opening->err, r, "cannot give the counters a ring: %m") : 0;
}

static struct perf_event_attr software_event(const struct opening *opening, uint64_t config,
					     uint64_t period)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = config,
		.sample_period = period,
		.sample_type = period && opening->config->with_cgroups ? PERF_SAMPLE_CGROUP : 0,
	};
}

/* Where only cgroups matter, a switch within one needs no sample. Linux 5.13 brought that event. */
static int open_own_leader(struct opening *opening, bool is_software, int tid)
{
	const struct evlist_config *config = opening->config;
	struct perf_event_attr attr = software_event(opening, SOFTWARE_CGROUP_SWITCHES, 1);
	int fd = -ENOENT;

	if (!config->ring_bytes)
		return open_for(opening, software_event(opening, PERF_COUNT_SW_DUMMY, 0),
				"a perf event", tid, -1);
	attr.sample_type |= PERF_SAMPLE_READ;
	if (!config->with_tasks && !opening->target->tids)
		fd = open_for(opening, attr, "cgroup-switches", tid, -1);
	if (fd != -ENOENT)
		return fd;
	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr.task = is_software && (config->with_tasks || opening->target->tids);
	return open_for(opening, attr, "context-switches", tid, -1);
}

static int add_member(struct counter_group *group, int fd, size_t event)
{
	if (fd >= 0)
		group->members[group->count++] = (struct counter_member){ fd, .event = event };
	return MIN(fd, 0);
}

static int open_group(struct opening *opening, unsigned number, int tid)
{
	struct cpu_counters *counters = opening->buffer->counters;
	const struct choice *end = opening->choices + opening->choice_count;
	bool has_ring = opening->config->ring_bytes, is_software = number == SOFTWARE_GROUP;
	size_t count = 0;
	int r = 0;

	for (const struct choice *choice = opening->choices; choice < end; choice++)
		count += *choice->group == number;
	if (!count && !is_software)
		return 0;
	if (count > EVLIST_COUNTERS_MAX)
		return error_set(opening->err, E2BIG, "more than the limit of %d counters",
				 EVLIST_COUNTERS_MAX);

	struct counter_group *group = &counters->groups[counters->group_count++];

	*group = (struct counter_group){ calloc(count + 1, sizeof(*group->members)),
					 .has_own_leader = has_ring || is_software,
					 .is_software = is_software };
	if (!group->members)
		return error_no_memory(opening->err);
	if (group->has_own_leader)
		r = add_member(group, open_own_leader(opening, is_software, tid), 0);
	for (const struct choice *choice = opening->choices; choice < end && r == 0; choice++)
		if (*choice->group == number)
			r = add_member(group,
				       open_for(opening, choice->attr, choice->event->name, tid,
						group->count ? group->members[0].fd : -1),
				       choice->event - opening->config->events);
	return r == 0 && has_ring ? give_ring(opening, group->members[0].fd, &group->id) : r;
}

static void close_groups_from(struct cpu_buffer *buffer, size_t first)
{
	struct cpu_counters *counters = buffer->counters;

	while (counters->group_count > first) {
		struct counter_group *group = &counters->groups[--counters->group_count];

		for (size_t i = 0; i < group->count; i++)
			worker_close(buffer->evlist->worker, group->members[i].fd);
		free(group->members);
	}
}

/* A thread that has just exited is left out. */
static int open_groups(struct opening *opening, int tid)
{
	size_t first = opening->buffer->counters->group_count;
	int r = 0;

	for (unsigned number = SOFTWARE_GROUP; number <= opening->last_group && r == 0; number++)
		r = open_group(opening, number, tid);
	if (r == -ESRCH)
		close_groups_from(opening->buffer, first);
	return r == -ESRCH ? 0 : r;
}

/*
 * Before Linux 6.12, an inherited event cannot read its group into a sample. So the groups of a
 * `pid` scope count on the whole CPU, and these events tell which slices are the scope's.
 */
static int open_thread_events(struct opening *opening)
{
	struct cpu_counters *counters = opening->buffer->counters;
	struct perf_event_attr attr = software_event(opening, PERF_COUNT_SW_DUMMY, 0);
	uint64_t id;
	int r = 0;

	attr.context_switch = attr.comm = 1;
	if (!(counters->thread_fds = calloc(opening->target->tid_count + 1, sizeof(int))))
		return error_no_memory(opening->err);
	for (size_t i = 0; i < opening->target->tid_count && r == 0; i++) {
		int fd = open_for(opening, attr, "a perf event", opening->target->tids[i], -1);

		if (fd >= 0)
			counters->thread_fds[counters->thread_count++] = fd;
		r = fd >= 0 ? give_ring(opening, fd, &id) : fd == -ESRCH ? 0 : fd;
	}
	return r;
}

static int open_with_ring(struct opening *opening)
{
	struct cpu_counters *counters = opening->buffer->counters;
	struct perf_event_attr probe =
		software_event(opening, PERF_COUNT_SW_CPU_CLOCK, COUNTERS_PROBE_NS);
	int r = open_groups(opening, -1);

	counters->has_cgroup_ids = opening->config->with_cgroups;
	if (r < 0 || (r = counters->probe_fd = open_for(opening, probe, "cpu-clock", -1, -1)) < 0 ||
	    (r = give_ring(opening, counters->probe_fd, &counters->probe_id)) < 0)
		return r;
	return opening->target->tids ? open_thread_events(opening) : 0;
}

static int open_all(struct opening *opening)
{
	const struct evlist_target *target = opening->target;
	struct cpu_counters *counters = opening->buffer->counters;
	size_t sets = target->tids && !opening->config->ring_bytes ? target->tid_count : 1;
	int r = 0;

	if (!(counters->groups = calloc(sets * opening->last_group + 1, sizeof(*counters->groups))))
		return error_no_memory(opening->err);
	if (opening->config->ring_bytes)
		return open_with_ring(opening);
	for (size_t i = 0; i < sets && r == 0; i++)
		r = open_groups(opening, target->tids ? target->tids[i] : -1);
	return r;
}

int cpu_counters_open(struct cpu_buffer *buffer, const struct evlist_config *config,
		      const struct evlist_target *target, unsigned **plan, struct error *err)
{
	struct opening opening = { buffer, config, target, .last_group = SOFTWARE_GROUP,
				   .err = err };
	struct cpu_counters *counters = buffer->counters = malloc(sizeof(*counters));

	if (!counters)
		return error_no_memory(err);
	*counters = (struct cpu_counters){ .starts_at_exec = target->tids && target->from_exec,
					   .probe_fd = -1 };

	int r = make_plan(&opening, plan);

	if (r == 0 && opening.choice_count)
		r = open_all(&opening);
	free(opening.choices);
	return r;
}

void cpu_counters_close(struct cpu_buffer *buffer)
{
	struct cpu_counters *counters = buffer->counters;

	if (!counters)
		return;
	close_groups_from(buffer, 0);
	for (size_t i = 0; i < counters->thread_count; i++)
		worker_close(buffer->evlist->worker, counters->thread_fds[i]);
	worker_close(buffer->evlist->worker, counters->probe_fd);
	free(counters->thread_fds);
	free(counters->groups);
	free(counters);
}

/* The software group's time stands for the others' enabled time, so it starts last and stops first.
 */
void cpu_counters_set_enabled(struct cpu_counters *counters, bool enabled)
{
	bool threads_wait = enabled && counters->starts_at_exec;
	bool groups_wait = threads_wait && !counters->thread_fds;

	for (size_t i = 0; i < counters->thread_count && enabled && !threads_wait; i++)
		perf_fd_set_enabled(counters->thread_fds[i], true);
	for (size_t i = 0; i < counters->group_count && !groups_wait; i++) {
		const struct counter_group *group =
			&counters->groups[enabled ? counters->group_count - 1 - i : i];

		perf_fd_set_enabled(group->members[0].fd, enabled);
	}
	for (size_t i = 0; i < counters->thread_count && !enabled; i++)
		perf_fd_set_enabled(counters->thread_fds[i], false);
	counters->starts_at_exec &= !enabled;
}
