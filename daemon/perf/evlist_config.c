#include "perf/evlist_config.h"

#include <string.h>

#include "base/cleanup.h"

bool evsel_attr_on(const struct evsel *event, size_t pmu, int cpu, struct perf_event_attr *ret)
{
	*ret = event->pmu_count ? evsel_pmu_apply(&event->pmus[pmu], event->attr) : event->attr;
	return !event->pmu_count || cpuset_has(&event->pmus[pmu].cpus, cpu);
}

static size_t pmus_bytes(const struct evsel *event)
{
	return event->pmu_count * sizeof(*event->pmus);
}

int evlist_config_add(struct evlist_config *config, const struct evsel *event)
{
	struct evsel *events = reallocarray(config->events, config->count + 1, sizeof(*events));

	if (!events)
		return -ENOMEM;
	config->events = events;

	struct evsel *copy = &events[config->count++];

	*copy = *event;
	copy->name = strdup(event->name);
	copy->filter = event->filter ? strdup(event->filter) : NULL;

	void *pmus = event->pmu_count ? malloc(pmus_bytes(event)) : NULL;

	copy->pmus = pmus ? memcpy(pmus, event->pmus, pmus_bytes(event)) : NULL;
	return copy->name && !copy->filter == !event->filter && !pmus == !event->pmu_count
		       ? 0
		       : -ENOMEM;
}

void evlist_config_clear(struct evlist_config *config)
{
	for (size_t i = 0; i < config->count; i++) {
		free((void *)config->events[i].name);
		free((void *)config->events[i].filter);
		free((void *)config->events[i].pmus);
	}
	free(config->events);
	*config = (struct evlist_config){ 0 };
}

static bool evsel_equal(const struct evsel *a, const struct evsel *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->filter ?: "", b->filter ?: "") == 0 &&
	       memcmp((const char *)&a->attr, (const char *)&b->attr, sizeof(a->attr)) == 0 &&
	       a->pmu_count == b->pmu_count &&
	       (!a->pmu_count || memcmp(a->pmus, b->pmus, pmus_bytes(a)) == 0) &&
	       a->is_end == b->is_end && a->unscoped == b->unscoped && a->wakeup == b->wakeup;
}

bool evlist_config_equal(const struct evlist_config *a, const struct evlist_config *b)
{
	bool equal = a->count == b->count && memcmp(&a->cpus, &b->cpus, sizeof(a->cpus)) == 0 &&
		     a->has_counters == b->has_counters && a->with_tasks == b->with_tasks &&
		     a->with_cgroups == b->with_cgroups &&
		     a->ring_is_default == b->ring_is_default &&
		     (a->ring_is_default || a->ring_bytes == b->ring_bytes);

	for (size_t i = 0; equal && i < a->count; i++)
		equal = evsel_equal(&a->events[i], &b->events[i]);
	return equal;
}
