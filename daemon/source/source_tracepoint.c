/* The kernel's tracepoints, as tracefs lists them. */
#include <fnmatch.h>

#include "source/source.h"

/* What sets some tracepoints apart, which their format files do not say. */
static const struct {
	const char *pattern;
	unsigned traits;
} special[] = {
	{ "sched:*", SOURCE_IS_SCHEDULER },
	{ "sched:sched_stat_*", SOURCE_IS_WEIGHTED },
	{ "sched:sched_process_exec", SOURCE_IS_EXEC },
	{ "sched:sched_process_exit", SOURCE_IS_EXIT },
	{ "?(raw_)syscalls:*", SOURCE_HAS_LOCAL_PIDS },
};

static int check(const struct spec *spec, struct error *err)
{
	static const char *const ring_keys[] = { "sample_every", "max_rate", NULL };

	if (spec->frequency)
		return spec_refuse(spec, "frequency",
				   "applies only to cpu-clock; for tracepoints use sample_every",
				   err);
	if (spec_only_counts(spec))
		return spec_refuse_any(
			spec, ring_keys,
			"saves nothing here, since interval alone is counted in the kernel", err);
	return 0;
}

static int match(struct source_catalog *catalog, const char *pattern, struct strv *names,
		 struct error *err)
{
	return tracefs_match(catalog->tracefs, pattern, names, err);
}

static int acquire(struct source_catalog *catalog, const char *name, const struct spec *spec,
		   struct event_source *source, struct error *err)
{
	int r = tracefs_load(catalog->tracefs, name, &source->format, err);

	if (r < 0)
		return r;
	source->attr = (struct perf_event_attr){
		.type = PERF_TYPE_TRACEPOINT,
		.config = source->format->id,
		.sample_period = spec && spec->sample_every ? spec->sample_every : 1,
		.sample_type = PERF_SAMPLE_RAW,
	};
	source->traits = SOURCE_CAN_FILTER | SOURCE_CAN_OPEN_TWICE;
	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (fnmatch(special[i].pattern, name, FNM_EXTMATCH) == 0)
			source->traits |= special[i].traits;
	if (!(source->traits & SOURCE_IS_WEIGHTED))
		source->traits |= SOURCE_CAN_COUNT;
	return 0;
}

const struct source_kind source_tracepoint = { NULL, check, match, .acquire = acquire };
