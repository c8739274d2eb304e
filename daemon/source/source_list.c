#include "source/source_list.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "filter/filter.h"

#define WEIGHTED_PREFIX "sched:sched_stat_"

static int match_patterns(struct source_list *sources, const struct spec *spec,
			  const struct strv *patterns, struct tracefs *tracefs, struct strv *names,
			  struct error *err)
{
	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		size_t before = names->count;

		int r = tracefs_match(tracefs, pattern, names, spec->optional ? NULL : err);
		if (r < 0 && r != -ENOENT && spec->optional)
			r = tracefs_match(tracefs, pattern, names, err);
		if (r == -ENOENT && spec->optional)
			r = strv_add(&sources->missing, pattern);
		else if (r >= 0 && !tracefs_is_glob(pattern))
			r = strv_add(&sources->named, names->items[before]);
		else if (r < 0)
			return patterns == &spec->events ? spec_locate_event(spec, i, r, err)
							 : spec_locate(spec, "until", r, err);
		if (r < 0)
			return error_no_memory(err);
		/* Repeated globs must not pile up. */
		strv_sort_unique(names);
	}
	return 0;
}

static int load(struct source_list *sources, const struct spec *spec, const struct strv *names,
		bool are_ends, struct tracefs *tracefs, struct error *err)
{
	const char *filter = are_ends ? spec->until_filter : spec->filter;

	STRV_EACH(name, names) {
		size_t index = sources->count;

		int r = tracefs_load(tracefs, name, &sources->formats[index], err);
		if (r < 0)
			return spec_locate(spec, are_ends ? "until" : "event", r, err);
		sources->count++;
		if (spec->sample_every > 1 && source_list_is_weighted(sources, index)) {
			error_set(err, EINVAL,
				  "%s counts nanoseconds, so the kernel cannot take one hit in N; "
				  "use max_rate",
				  name);
			return spec_locate(spec, "sample_every", EINVAL, err);
		}
		r = filter ? filter_compile(sources->formats[index], filter,
					    &sources->filters[index], err)
			   : 0;
		if (r < 0) {
			if (names->count > 1 && !strstr(err->message, name))
				error_prefix(err, r, "for %s, ", name);
			return spec_locate(spec, are_ends ? "until_filter" : "filter", r, err);
		}
	}
	return 0;
}

int source_list_resolve(struct source_list *sources, const struct spec *spec,
			struct tracefs *tracefs, struct error *err)
{
	CLEANUP(strv_clear) struct strv starts = { 0 };
	CLEANUP(strv_clear) struct strv ends = { 0 };
	int r = 0;

	if (!spec_is_timed(spec))
		r = match_patterns(sources, spec, &spec->events, tracefs, &starts, err);
	if (r == 0)
		r = match_patterns(sources, spec, &spec->until, tracefs, &ends, err);
	if (r < 0)
		return r;

	sources->formats = calloc(starts.count + ends.count + 1, sizeof(void *));
	sources->filters = calloc(starts.count + ends.count + 1, sizeof(void *));
	if (!sources->formats || !sources->filters)
		return error_no_memory(err);
	if (spec_is_timed(spec)) {
		sources->start_count = sources->count = 1;
		return 0;
	}
	if (!starts.count || (spec->until.count && !ends.count))
		return 0;
	sources->start_count = starts.count;
	r = load(sources, spec, &starts, false, tracefs, err);
	return r < 0 ? r : load(sources, spec, &ends, true, tracefs, err);
}

void source_list_clear(struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		event_format_free(sources->formats[i]);
		free(sources->filters[i]);
	}
	free(sources->formats);
	free(sources->filters);
	strv_clear(&sources->named);
	strv_clear(&sources->missing);
	*sources = (struct source_list){ 0 };
}

static void log_warning_of(const struct source_list *sources, const struct spec *spec,
			   const char *key, const char *filter, size_t index)
{
	struct error warning;

	if (filter && index < sources->count &&
	    filter_has_warning(sources->formats[index], filter, &warning)) {
		spec_locate(spec, key, EINVAL, &warning);
		log_about(LOG_WARNING, spec->name, "%s", warning.message);
	}
}

void source_list_log_warnings(const struct source_list *sources, const struct spec *spec)
{
	log_warning_of(sources, spec, "filter", spec->filter, 0);
	log_warning_of(sources, spec, "until_filter", spec->until_filter, sources->start_count);
	log_warning_of(sources, spec, "keep", spec->keep, sources->start_count);
}

bool source_list_is_weighted(const struct source_list *sources, size_t index)
{
	return strncmp(source_list_name(sources, index), WEIGHTED_PREFIX,
		       strlen(WEIGHTED_PREFIX)) == 0;
}
