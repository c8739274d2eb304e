/*
 * Hardware, cache and software counters, and breakpoints. The keys decide how one is used: it is
 * counted with `interval`, sampled with `sample_every` or `frequency`, and otherwise gives each
 * hit.
 */
#include "source/source_counter.h"

#include <fnmatch.h>
#include <sched.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "format/format.h"
#include "perf/perf_fd.h"
#include "source/pmu.h"

/* The kernel's timer fires no more often than this, whatever the period. */
#define CLOCK_PERIOD_MIN_NS 10000

/* The kernel gives such an event no raw data, so rewrite() makes some, laid out as FIELDS says. */
struct raw {
	int32_t unused, common_pid;
	uint64_t ip, addr;
};

#define FIELDS                                                                                     \
	"ID: 0\n"                                                                                  \
	"field:int common_pid; offset:4; size:4; signed:1;\n"                                      \
	"%s%s"                                                                                     \
	"print fmt: \"%%pS\", REC->ip\n"
#define IP_FIELD "field:void * ip; offset:8; size:8; signed:0;\n"
#define ADDR_FIELD "field:void * addr; offset:16; size:8; signed:0;\n"

struct state {
	struct counter counter;
	struct raw raw;
	bool has_global_pids;
};

bool source_counter_is_counted(const struct spec *spec)
{
	return spec->interval_ns && !spec->frequency && !spec->sample_every && !spec->until.count;
}

static bool claims(const char *pattern)
{
	return counter_classify(pattern, NULL);
}

static int check_counted(const struct spec *spec, struct error *err)
{
	static const char *const of_hits[] = { "fields", "max_rate",  "stack", "subject", "keep",
					       "and",    "histogram", "sum",   NULL };

	if (spec->events.count > EVLIST_COUNTERS_MAX)
		return spec_locate(spec, "event",
				   error_set(err, E2BIG, "more than the limit of %d counters",
					     EVLIST_COUNTERS_MAX),
				   err);
	for (size_t i = 0; i < spec->events.count; i++) {
		if (claims(spec->events.items[i]))
			continue;
		error_set(err, EINVAL,
			  "'%.100s' is no counter, and cannot be counted with them; give it a "
			  "subscription of its own",
			  spec->events.items[i]);
		source_counter_suggest(spec->events.items[i], err);
		return spec_locate_event(spec, i, EINVAL, err);
	}
	STRV_EACH(name, &spec->by) {
		if (fnmatch("@(cpu|pid|tid|comm|unit|container?(_name)|pod_name|namespace)", name,
			    FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			continue;
		error_set(err, EINVAL,
			  "counters are split by cpu, unit, container, pid or comm; for '%.60s', "
			  "take samples with sample_every or frequency",
			  name);
		return spec_locate(spec, "by", EINVAL, err);
	}
	return spec_refuse_any(spec, of_hits,
			       "needs single hits, and with interval the kernel only counts them; "
			       "add sample_every or frequency",
			       err);
}

static int check_period(const struct spec *spec, const char *key, const struct strv *names,
			struct error *err)
{
	enum counter_class class;

	STRV_EACH(name, names) {
		if (!counter_classify(name, &class) || class == COUNTER_SOFTWARE ||
		    class == COUNTER_BREAKPOINT || spec->frequency)
			continue;
		if (!spec->sample_every) {
			error_set(err, EINVAL, "%.200s has too many hits to give each one; %s",
				  name,
				  spec->until.count
					  ? "it cannot be part of a pair"
					  : "count it with interval, such as 'interval = 10s', or "
					    "sample it with frequency or sample_every");
			return spec_locate(spec, key, EINVAL, err);
		}
		if (class == COUNTER_CLOCK && spec->sample_every < CLOCK_PERIOD_MIN_NS) {
			error_set(err, EINVAL, "is in nanoseconds for %.200s, and at least %d",
				  name, CLOCK_PERIOD_MIN_NS);
			return spec_locate(spec, "sample_every", EINVAL, err);
		}
	}
	return 0;
}

static int check(const struct spec *spec, struct error *err)
{
	if (source_counter_is_counted(spec))
		return check_counted(spec, err);
	if (spec->frequency && spec->sample_every)
		return spec_refuse(spec, "frequency",
				   "cannot go with sample_every: each sets the period", err);
	if (spec->frequency && spec->until.count)
		return spec_refuse(spec, "frequency",
				   "cannot go with until: most starts would miss their ends", err);
	return check_period(spec, "event", &spec->events, err)
		       ?: check_period(spec, "until", &spec->until, err);
}

/* An open that fails for want of rights says nothing of the machine, and is explained later. */
static bool kernel_has(struct perf_event_attr attr, int cpu)
{
	perf_fd_prepare(&attr);

	CLEANUP(close_fd) int fd = perf_fd_open(&attr, -1, false, cpu);

	return fd != -ENOENT && fd != -EOPNOTSUPP && fd != -EINVAL;
}

/* Keeps the types of core that have the event, and returns whether there is any. */
static bool keep_cores_with(struct counter *counter)
{
	size_t kept = 0;

	for (size_t i = 0; i < counter->pmu_count; i++) {
		struct evsel_pmu *pmu = &counter->pmus[i];
		int cpu = cpuset_next(&pmu->cpus, 0);
		bool has = cpu >= 0 && kernel_has(evsel_pmu_apply(pmu, counter->attr), cpu);

		/* On arm64 before Linux 6.6, the CPU alone chooses the PMU. */
		if (!has && cpu >= 0 && pmu->type == counter->attr.type) {
			pmu->config[0] = counter->attr.config;
			has = kernel_has(evsel_pmu_apply(pmu, counter->attr), cpu);
		}
		if (has)
			counter->pmus[kept++] = *pmu;
	}
	return (counter->pmu_count = kept);
}

/* Resolves the name, and asks the kernel about what sysfs does not list. */
static int find(const char *name, struct counter *counter, struct error *err)
{
	int r = counter_resolve(name, COUNTER_PATHS, counter, err), cpu = MAX(sched_getcpu(), 0);
	bool is_new = counter->class == COUNTER_SOFTWARE &&
		      counter->attr.config == SOFTWARE_CGROUP_SWITCHES;

	if (r < 0 || (counter->class != COUNTER_GENERIC && !is_new) ||
	    (counter->pmu_count ? keep_cores_with(counter) : kernel_has(counter->attr, cpu)))
		return r;
	if (!counter->is_core)
		return error_set(err, ENOENT, "this kernel has no counter %s", name);
	if (kernel_has((struct perf_event_attr){ .config = PERF_COUNT_HW_CPU_CYCLES }, cpu) ||
	    counter->pmus)
		return error_set(err, ENOENT,
				 "this machine's PMU cannot count %s; `tracepointctl list` shows "
				 "what it can, and 'optional = yes' goes on without it",
				 name);
	return error_set(err, ENOENT,
			 "%s needs hardware counters, and this machine has no PMU, as is usual in "
			 "a virtual machine; give it a virtual PMU, count task-clock instead, or "
			 "set 'optional = yes'",
			 name);
}

static int match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	CLEANUP(counter_clear) struct counter counter = { 0 };
	int r = find(pattern, &counter, err);

	return r == 0 && strv_add(names, pattern) < 0 ? error_no_memory(err) : r;
}

static void free_state(void *state)
{
	counter_clear(&((struct state *)state)->counter);
	free(state);
}

static int compile_filter(struct event_source *source, const char *text, char **ret,
			  struct error *err)
{
	return error_set(err, EINVAL,
			 "the kernel has no filter for %s; choose the tasks with pid, cgroup or "
			 "unit, or choose among its samples with keep",
			 source->format->name);
}

/* In a pid namespace, id 0 is that of every task outside it, and not only the idle task's. */
static bool rewrite(const struct event_source *source, struct sample *sample)
{
	struct state *state = source->state;

	state->raw = (struct raw){ .common_pid =
					   sample->tid || state->has_global_pids ? sample->tid : -1,
				   .ip = sample->ip,
				   .addr = sample->addr };
	sample->raw = &state->raw;
	sample->raw_size = sizeof(state->raw);
	return true;
}

static int check_uncore(const struct spec *spec, const char *name, struct error *err)
{
	bool is_by_cpu = spec->by.count == 1 && strcasecmp(spec->by.items[0], "cpu") == 0;

	if (source_counter_is_counted(spec) && !spec->pid && !spec->cgroup && !spec->unit &&
	    (!spec->by.count || is_by_cpu))
		return 0;
	return error_set(err, EINVAL,
			 "%s counts for a whole socket and for no task, so it takes interval and "
			 "'by = cpu', but no scope and no samples",
			 name);
}

/*
 * A second copy of a hardware event would take a second slot. One of the scheduler's events would
 * wake the daemon whenever that goes to sleep. So only faults can be opened twice.
 */
static void choose_sampling(const struct spec *spec, struct event_source *source)
{
	const struct counter *counter = source->counter;
	struct perf_event_attr *attr = &source->attr;

	attr->freq = spec->frequency > 0;
	attr->sample_period = spec->frequency ?: spec->sample_every ?: 1;
	attr->exclude_idle = counter->class == COUNTER_CLOCK;
	attr->sample_type = (attr->freq ? PERF_SAMPLE_PERIOD : 0) |
			    (counter->has_address ? PERF_SAMPLE_ADDR : 0);
#ifdef SAMPLE_IP_REGISTER
	attr->sample_type |= PERF_SAMPLE_REGS_INTR;
	attr->sample_regs_intr = UINT64_C(1) << SAMPLE_IP_REGISTER;
#endif
	if (counter->class == COUNTER_SOFTWARE && counter->has_address && !attr->freq)
		source->traits |= SOURCE_CAN_OPEN_TWICE;
}

static int acquire(const struct source_request *request, const char *name,
		   struct event_source *source, struct error *err)
{
	const struct spec *spec = request->spec;
	struct state *state = source->state = calloc(1, sizeof(*state));
	char fields[512];
	int r;

	if (!state)
		return error_no_memory(err);
	source->free_state = free_state;
	source->compile_filter = compile_filter;
	source->rewrite = rewrite;
	source->counter = &state->counter;
	state->has_global_pids = request->catalog->has_global_pids;
	if (request->fetch)
		return error_set(err, EINVAL, "fetch: applies to probes, and %s is none", name);
	if ((r = find(name, &state->counter, err)) < 0 ||
	    (spec && state->counter.is_uncore && (r = check_uncore(spec, name, err)) < 0))
		return r;
	source->attr = state->counter.attr;
	source->traits = state->counter.class == COUNTER_BREAKPOINT ? SOURCE_TAKES_SLOT : 0;
	if (spec && source_counter_is_counted(spec))
		source->traits |= SOURCE_IS_COUNTED;
	else if (spec)
		choose_sampling(spec, source);
#ifdef SAMPLE_IP_REGISTER
	const char *ip = state->counter.is_uncore ? "" : IP_FIELD;
#else
	const char *ip = "";
#endif
	snprintf(fields, sizeof(fields), FIELDS, ip, state->counter.has_address ? ADDR_FIELD : "");
	return format_parse(name, fields, &source->format, err);
}

static bool is_there(const char *name)
{
	CLEANUP(counter_clear) struct counter counter = { 0 };

	return find(name, &counter, NULL) == 0;
}

/* Any reader may list, and opening a counter interrupts the CPUs. So each is tried only once. */
int source_counter_list(const char *glob, struct strv *names)
{
	static bool is_tried[GENERIC_NAMES_MAX], is_found[GENERIC_NAMES_MAX];
	CLEANUP(strv_clear) struct strv generic = { 0 };
	CLEANUP(strv_clear) struct strv aliases = { 0 };
	int r = counter_list_generic(&generic) ?: pmu_list_aliases(COUNTER_PATHS->pmus, &aliases);

	for (size_t i = 0; i < generic.count && r == 0; i++) {
		if (fnmatch(glob, generic.items[i], 0) != 0)
			continue;
		is_found[i] = is_tried[i] ? is_found[i] : is_there(generic.items[i]);
		is_tried[i] = true;
		r = is_found[i] ? strv_add(names, generic.items[i]) : 0;
	}
	STRV_EACH(name, &aliases)
		if (r == 0 && fnmatch(glob, name, 0) == 0 && is_there(name))
			r = strv_add(names, name);
	return r;
}

void source_counter_suggest(const char *name, struct error *err)
{
	CLEANUP(strv_clear) struct strv all = { 0 };
	struct suggestion near = { .wanted = name };

	if (!err || strpbrk(name, ":/*?["))
		return;
	counter_list_generic(&all);
	STRV_EACH(counter, &all)
		suggest_offer(&near, counter);
	/* A part of a name is as likely to be part of a tracepoint's. */
	if (near.best[0] && (near.distance <= 2 || strchr(name, '-')))
		error_set(err, ENOENT, "there is no tracepoint or counter '%s'%s", name,
			  suggest_hint(&near));
}

const struct source_kind source_counter = { claims, check, match, .acquire = acquire };
