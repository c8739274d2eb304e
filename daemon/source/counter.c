#include "source/counter.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "common/span.h"
#include "perf/abi.h"
#include "source/breakpoint.h"
#include "source/pmu.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define RAW_DIGITS_MAX 16

static const struct {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
} generic[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, SOFTWARE_CGROUP_SWITCHES },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
};

/* A cache event's name is a cache, then an operation. Both are in the order of their numbers. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",      "branch",    "node" };
static const char *const operations[][2] = { { "loads", "load-misses" },
					     { "stores", "store-misses" },
					     { "prefetches", "prefetch-misses" } };

#define CACHE_EVENTS (ARRAY_SIZE(caches) * ARRAY_SIZE(operations) * 2)

_Static_assert(ARRAY_SIZE(generic) + CACHE_EVENTS <= GENERIC_NAMES_MAX, "the limit holds");

/* Writes the name of one of the CACHE_EVENTS, and returns its config. */
static uint64_t name_cache_event(size_t index, char name[static COUNTER_NAME_MAX])
{
	size_t is_miss = index % 2, operation = index / 2 % ARRAY_SIZE(operations),
	       cache = index / 2 / ARRAY_SIZE(operations);

	snprintf(name, COUNTER_NAME_MAX, "%s-%s", caches[cache], operations[operation][is_miss]);
	return cache | operation << 8 | is_miss << 16;
}

/* A raw code needs a digit, so that a word such as "read" stays the name of a tracepoint. */
static bool is_raw_code(const char *name)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	return digits && digits <= RAW_DIGITS_MAX && !name[1 + digits] &&
	       strpbrk(name, "0123456789");
}

/* Sets the type and the config for a name without its modifier. */
static bool find_generic(const char *name, struct perf_event_attr *attr)
{
	char cache_name[COUNTER_NAME_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(generic); i++) {
		attr->type = generic[i].type;
		attr->config = generic[i].config;
		if (strcmp(name, generic[i].name) == 0 ||
		    (generic[i].alias && strcmp(name, generic[i].alias) == 0))
			return true;
	}
	attr->type = PERF_TYPE_HW_CACHE;
	for (size_t i = 0; i < CACHE_EVENTS; i++) {
		attr->config = name_cache_event(i, cache_name);
		if (strcasecmp(name, cache_name) == 0)
			return true;
	}
	attr->type = PERF_TYPE_RAW;
	attr->config = is_raw_code(name) ? strtoull(name + 1, NULL, 16) : 0;
	return is_raw_code(name);
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
}

/* PMU/TERMS/. The name may have any length, and fnmatch() would recurse for each byte of it. */
static bool is_pmu_event(const char *name)
{
	const char *end = name + strcspn(name, ":/");

	return isalpha((unsigned char)name[0]) && *end == '/' && strchr(end + 1, '/');
}

static bool classify(const char *name, struct counter *counter)
{
	char base[COUNTER_NAME_MAX + 1];

	snprintf(base, sizeof(base), "%.*s", (int)strcspn(name, ":"), name);
	if (starts_with(name, BREAKPOINT_PREFIX))
		counter->class = COUNTER_BREAKPOINT;
	else if (is_pmu_event(name))
		counter->class = COUNTER_PMU;
	else if (!find_generic(base, &counter->attr))
		return false;
	else if (counter->attr.type != PERF_TYPE_SOFTWARE)
		counter->class = COUNTER_GENERIC;
	else
		counter->class = is_clock(&counter->attr) ? COUNTER_CLOCK : COUNTER_SOFTWARE;
	return true;
}

bool counter_classify(const char *name, enum counter_class *ret)
{
	struct counter counter = { 0 };
	bool is_counter = classify(name, &counter);

	if (ret)
		*ret = counter.class;
	return is_counter;
}

/* text is what follows the event: nothing, or a modifier with or without its colon. */
static int apply_modifier(const char *text, struct perf_event_attr *attr, struct error *err)
{
	if (!*text)
		return 0;
	text += *text == ':';
	if (!*text || text[strspn(text, "uk")])
		return error_set(err, EINVAL,
				 "'%.20s' is no modifier; write :u to count in user space alone, "
				 "or :k for the kernel",
				 text);
	attr->exclude_user = !strchr(text, 'u');
	attr->exclude_kernel = !strchr(text, 'k');
	attr->exclude_hv = 1;
	return 0;
}

static bool has_address(const struct perf_event_attr *attr)
{
	return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
	       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
	       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
	       attr->config == PERF_COUNT_SW_ALIGNMENT_FAULTS;
}

/* A core PMU also takes the generic names, as in cpu_atom/cycles/. */
static int resolve_pmu_event(const char *name, const char *directory, struct counter *counter,
			     const char **ret_rest, struct error *err)
{
	const char *first = strchr(name, '/'), *second = strchr(first + 1, '/');
	CLEANUP(freep) char *pmu = strndup(name, first - name);
	CLEANUP(freep) char *terms = strndup(first + 1, second - first - 1);
	struct perf_event_attr attr = { 0 };

	if (!pmu || !terms)
		return error_no_memory(err);
	*ret_rest = second + 1;

	int r = pmu_resolve(directory, pmu, terms, counter, err);

	if (r != -ENOENT || !counter->is_core || !find_generic(terms, &attr) ||
	    attr.type == PERF_TYPE_SOFTWARE)
		return r;
	counter_clear(counter);
	*counter = (struct counter){ COUNTER_GENERIC, .attr = attr };
	return pmu_spread_over_cores(directory, pmu, counter, err);
}

int counter_resolve(const char *name, const struct counter_paths *paths, struct counter *ret,
		    struct error *err)
{
	const char *rest = strchrnul(name, ':');
	int r = 0;

	*ret = (struct counter){ 0 };
	if (strlen(name) > COUNTER_NAME_MAX)
		return error_set(err, E2BIG, "'%.40s...' is longer than the limit of %d bytes",
				 name, COUNTER_NAME_MAX);
	if (!classify(name, ret))
		return error_set(err, ENOENT, "there is no counter '%s'", name);
	if (ret->class == COUNTER_BREAKPOINT)
		r = breakpoint_parse(name, paths->kallsyms, &ret->attr, &rest, err);
	else if (ret->class == COUNTER_PMU)
		r = resolve_pmu_event(name, paths->pmus, ret, &rest, err);
	else if (ret->class == COUNTER_GENERIC)
		r = pmu_spread_over_cores(paths->pmus, NULL, ret, err);
	ret->has_address = ret->class == COUNTER_BREAKPOINT ||
			   (ret->class == COUNTER_SOFTWARE && has_address(&ret->attr));
	if (ret->class == COUNTER_CLOCK)
		strcpy(ret->unit, "ns");
	r = r ?: apply_modifier(rest, &ret->attr, err);
	return r < 0 ? error_prefix(err, r, "%s: ", name) : 0;
}

void counter_clear(struct counter *counter)
{
	free(counter->pmus);
	*counter = (struct counter){ 0 };
}

int counter_list_generic(struct strv *names)
{
	char name[COUNTER_NAME_MAX];
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(generic) && r == 0; i++)
		r = strv_add(names, generic[i].name);
	for (size_t i = 0; i < CACHE_EVENTS && r == 0; i++) {
		name_cache_event(i, name);
		r = strv_add(names, name);
	}
	return r;
}
