#include "source/source_list.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "filter/filter.h"

struct resolution {
	struct source_list *sources;
	const struct spec *spec;
	struct source_catalog *catalog;
	struct strv starts, ends, named;
	struct error *err;
};

static int match_patterns(struct resolution *work, const struct strv *patterns, struct strv *names)
{
	const struct spec *spec = work->spec;

	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		size_t before = names->count;
		int r = source_match(work->catalog, pattern, names,
				     spec->optional ? NULL : work->err);

		if (r < 0 && r != -ENOENT && spec->optional)
			r = source_match(work->catalog, pattern, names, work->err);
		if (r == -ENOENT && spec->optional)
			r = strv_add(&work->sources->missing, pattern);
		else if (r >= 0 && !tracefs_is_glob(pattern))
			r = strv_add(&work->named, names->items[before]);
		else if (r < 0)
			return patterns == &spec->events ? spec_locate_event(spec, i, r, work->err)
							 : spec_locate(spec, "until", r, work->err);
		if (r < 0)
			return error_no_memory(work->err);
		/* Repeated globs must not pile up. */
		strv_sort_unique(names);
	}
	return 0;
}

static int acquire_all(struct resolution *work, const struct strv *names)
{
	const struct spec *spec = work->spec;
	bool are_ends = names == &work->ends;
	const char *filter = are_ends ? spec->until_filter : spec->filter;
	struct error *err = work->err;

	STRV_EACH(name, names) {
		struct source_item *item = &work->sources->items[work->sources->count++];
		int r = source_acquire(work->catalog, name, spec, &item->source, err);

		if (r < 0)
			return spec_locate(spec, are_ends ? "until" : "event", r, err);
		item->is_named = strv_contains(&work->named, name);
		if (spec->sample_every > 1 && item->source.traits & SOURCE_IS_WEIGHTED) {
			error_set(err, EINVAL,
				  "%s counts nanoseconds, so the kernel cannot take one hit in N; "
				  "use max_rate",
				  name);
			return spec_locate(spec, "sample_every", EINVAL, err);
		}
		if (filter &&
		    (r = filter_compile(item->source.format, filter, &item->filter, err)) < 0) {
			if (names->count > 1 && !strstr(err->message, name))
				error_prefix(err, r, "for %s, ", name);
			return spec_locate(spec, are_ends ? "until_filter" : "filter", r, err);
		}
	}
	return 0;
}

static void resolution_clear(struct resolution *work)
{
	strv_clear(&work->starts);
	strv_clear(&work->ends);
	strv_clear(&work->named);
}

int source_list_resolve(struct source_list *sources, const struct spec *spec,
			struct source_catalog *catalog, struct error *err)
{
	CLEANUP(resolution_clear) struct resolution work = { sources, spec, catalog, .err = err };
	int r;

	if ((r = source_check_spec(spec, err)) < 0 ||
	    (r = match_patterns(&work, &spec->events, &work.starts)) < 0 ||
	    (r = match_patterns(&work, &spec->until, &work.ends)) < 0)
		return r;
	if (!work.starts.count || (spec->until.count && !work.ends.count))
		return 0;
	if (!(sources->items =
		      calloc(work.starts.count + work.ends.count, sizeof(*sources->items))))
		return error_no_memory(err);
	sources->start_count = work.starts.count;
	return acquire_all(&work, &work.starts) ?: acquire_all(&work, &work.ends);
}

void source_list_clear(struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		source_release(&sources->items[i].source);
		free(sources->items[i].filter);
	}
	free(sources->items);
	strv_clear(&sources->missing);
	*sources = (struct source_list){ 0 };
}

static void log_warning_of(const struct source_list *sources, const struct spec *spec,
			   const char *key, const char *filter, size_t index)
{
	struct error warning;

	if (filter && index < sources->count &&
	    filter_has_warning(source_list_format(sources, index), filter, &warning)) {
		spec_locate(spec, key, EINVAL, &warning);
		log_about(LOG_WARNING, spec->name, "%s", warning.message);
	}
}

void source_list_log_warnings(const struct source_list *sources, const struct spec *spec)
{
	log_warning_of(sources, spec, "filter", spec->filter, 0);
	log_warning_of(sources, spec, "until_filter", spec->until_filter, sources->start_count);
	log_warning_of(sources, spec, "keep", spec->keep, sources->start_count);
	STRV_EACH(pattern, &sources->missing)
		log_about(LOG_WARNING, spec->name,
			  "%s: this kernel has no %s; it is attached if a module brings it",
			  spec->name, pattern);
}
