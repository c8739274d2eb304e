/*
 * cpu-clock: `frequency` samples for each second of CPU time. It has no fields. With `interval`
 * and no `frequency`, it is a counter like task-clock.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "source/source_counter.h"

#define NAME "cpu-clock"

static bool claims(const char *pattern)
{
	return strcmp(pattern, NAME) == 0;
}

static int check(const struct spec *spec, struct error *err)
{
	static const char *const unsuited[] = { "filter",  "fields", "until", "sample_every",
						"subject", "fetch",  NULL };

	if (source_counter_is_counted(spec))
		return source_counter.check(spec, err);
	if (spec->events.count > 1 || !strv_contains(&spec->events, NAME))
		return spec_refuse(spec, "event", NAME " needs a subscription of its own", err);
	if (!spec->frequency)
		return spec_refuse(spec, "event", NAME " needs frequency, such as 'frequency = 99'",
				   err);
	return spec_refuse_any(spec, unsuited, "does not apply to " NAME ", which is no tracepoint",
			       err);
}

static int match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	return strv_add(names, NAME) < 0 ? error_no_memory(err) : 0;
}

static int acquire(const struct source_request *request, const char *name,
		   struct event_source *source, struct error *err)
{
	const struct spec *spec = request->spec;

	if (spec && source_counter_is_counted(spec))
		return source_counter.acquire(request, name, source, err);
	source->attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = spec ? NS_PER_S / spec->frequency : 0,
		.exclude_idle = 1,
	};
	source->format = calloc(1, sizeof(*source->format));
	return source->format && (source->format->name = strdup(NAME)) ? 0 : error_no_memory(err);
}

static bool works_offline(const struct source_request *request)
{
	return true;
}

const struct source_kind source_cpu_clock = { claims, check, match, .acquire = acquire,
					      .works_offline = works_offline };
