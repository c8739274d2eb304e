#include "process/tracker_events.h"

#include <assert.h>
#include <sched.h>

#include "base/file.h"
#include "base/log.h"
#include "perf/perf_fd.h"

#define KPROBE_TYPE_PATH "/sys/bus/event_source/devices/kprobe/type"
#define KPROBE_AT_RETURN 1

/*
 * A probe of this PMU needs no write to tracefs. But it has no arguments, and each descriptor is a
 * probe of its own, which the kernel is slow to add and to remove. So it serves only where tracefs
 * is read-only. Only an attempt shows whether the function exists and may be probed.
 */
static int find_in_pmu(const struct own_probe *probe, struct event_source *source)
{
	long long type;

	if (probe->args || probe->fetch || file_read_number(KPROBE_TYPE_PATH, &type) < 0)
		return -ENOENT;
	source->attr = (struct perf_event_attr){
		.type = type,
		.config = probe->is_return ? KPROBE_AT_RETURN : 0,
		.kprobe_func = (uintptr_t)probe->function,
		.sample_period = 1,
	};

	struct perf_event_attr attr = source->attr;

	perf_fd_prepare(&attr);

	CLEANUP(close_fd) int fd = perf_fd_open(&attr, -1, false, MAX(sched_getcpu(), 0));

	return fd < 0 ? -ENOENT : 0;
}

/* These two return -ENOENT if the kernel lacks the event. */
static int find_kprobe(struct source_catalog *catalog, const struct own_probe *probe,
		       struct event_source *source, struct error *err)
{
	int r = own_probe_acquire(catalog, probe, probe->function, source, err);

	if (r == 0 || r == -ENOMEM)
		return r;
	log_debug("doing without a probe on %s: %s", probe->function, err->message);
	return r == -EACCES ? find_in_pmu(probe, source) : -ENOENT;
}

static int find_tracepoint(struct source_catalog *catalog, const char *name,
			   struct event_source *source, struct error *err)
{
	int r = tracefs_load(catalog->tracefs, name, &source->format, err);

	if (r == 0)
		source->attr = source_tracepoint_attr(source->format, NULL);
	return r;
}

static int add_event(struct tracker_events *events, const struct event_spec *spec,
		     struct error *err)
{
	struct event_source source = { 0 };
	int r = spec->tracepoint ? find_tracepoint(events->catalog, spec->tracepoint, &source, err)
				 : find_kprobe(events->catalog, &spec->probe, &source, err);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	assert(events->count < TRACKER_EVENTS_MAX);
	events->items[events->count++] = (struct tracker_event){ spec, source };

	struct evsel event = { spec->tracepoint ?: spec->probe.function, spec->filter,
			       .attr = source.attr };

	event.attr.sample_type |= PERF_SAMPLE_PERIOD;
	event.attr.wakeup_events = spec->wakes;
	return evlist_config_add(events->config, &event) < 0 ? error_no_memory(err) : 0;
}

int tracker_events_add(struct tracker_events *events, const struct way *ways, size_t count,
		       struct error *err)
{
	size_t before = events->count;
	int r = 0;

	for (const struct way *way = ways; way < ways + count && events->count == before && r == 0;
	     way++)
		for (size_t i = 0; i < WAY_EVENTS_MAX && way->events[i].handle && r == 0; i++)
			r = add_event(events, &way->events[i], err);
	return r ?: events->count > before;
}

void tracker_events_clear(struct tracker_events *events)
{
	while (events->count)
		source_release(&events->items[--events->count].source);
}

static bool read_number(const struct tracker_event *event, const struct sample *sample,
			const char *name, uint64_t *ret)
{
	const struct event_format *format = event->source.format;
	const struct field *field = format ? event_format_field(format, name, NULL) : NULL;

	return field && field_read_integer(field, sample->raw, sample->raw_size, ret);
}

int64_t tracker_event_number(const struct tracker_event *event, const struct sample *sample,
			     const char *name)
{
	uint64_t number;

	return read_number(event, sample, name, &number) ? (int64_t)number : 0;
}

bool tracker_event_ids(const struct tracker_event *event, const struct sample *sample,
		       struct ids *ret)
{
	uint64_t uid, gid, euid;

	if (!read_number(event, sample, "uid", &uid) || !read_number(event, sample, "gid", &gid) ||
	    !read_number(event, sample, "euid", &euid))
		return false;
	*ret = (struct ids){ uid, gid, euid };
	return true;
}
