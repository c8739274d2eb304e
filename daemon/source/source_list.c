#include "source/source_list.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "common/span.h"
#include "fetch/fetch.h"
#include "filter/filter.h"
#include "source/counter.h"
#include "source/dynamic_event.h"

struct resolution {
	struct source_list *sources;
	const struct spec *spec;
	const struct source_origin *origin;
	struct strv starts, ends, named;
	struct strv start_fetch, end_fetch;
	struct error *err;
};

static struct source_request request_for(const struct spec *spec,
					 const struct source_origin *origin, bool is_end)
{
	return (struct source_request){ origin->catalog, spec, .is_end = is_end,
					.root_fd = origin->root_fd };
}

static int match_patterns(struct resolution *work, const struct strv *patterns, struct strv *names)
{
	const struct spec *spec = work->spec;
	struct source_request request = request_for(spec, work->origin, patterns == &spec->until);

	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		bool may_wait = spec->optional ||
				(work->origin->root_is_interim && source_names_file(pattern));
		size_t before = names->count;

		if (counter_classify(pattern, NULL) && strv_contains(names, pattern))
			continue;

		int r = source_match(&request, pattern, names, may_wait ? NULL : work->err);

		if (r < 0 && r != -ENOENT && may_wait)
			r = source_match(&request, pattern, names, work->err);
		if (r == -ENOENT && may_wait)
			r = strv_add(&work->sources->missing, pattern);
		else if (r >= 0)
			r = strv_add(&work->named,
				     tracefs_is_glob(pattern) ? pattern : names->items[before]);
		else
			return request.is_end ? spec_locate(spec, "until", r, work->err)
					      : spec_locate_event(spec, i, r, work->err);
		if (r < 0)
			return error_no_memory(work->err);
		/* Repeated globs must not pile up, but the first counter must stay first. */
		if (!counter_classify(pattern, NULL))
			strv_sort_unique(names);
	}
	return 0;
}

/* Checks the keys that depend on what the source turned out to be. */
static int apply_keys(struct resolution *work, size_t index)
{
	const struct spec *spec = work->spec;
	struct source_item *item = &work->sources->items[index];
	bool is_end = index >= work->sources->start_count;
	const char *name = item->source.format->name;
	const struct strv *names = is_end ? &work->ends : &work->starts;
	const char *filter = is_end ? spec->until_filter : spec_kernel_filter(spec);
	struct error *err = work->err;

	if (spec->sample_every > 1 && item->source.traits & SOURCE_IS_WEIGHTED) {
		error_set(err, EINVAL,
			  "%s counts nanoseconds, so the kernel cannot take one hit in N; use "
			  "max_rate",
			  name);
		return spec_locate(spec, "sample_every", EINVAL, err);
	}

	/* A hidden return would leave its call open for another's, so pairs.c runs this filter. */
	if (is_end && spec_until_return(spec))
		return 0;
	if (!filter && item->source.kernel_filter &&
	    !(item->filter = strdup(item->source.kernel_filter)))
		return error_no_memory(err);
	if (!filter)
		return 0;

	int r = source_compile_filter(&item->source, filter, &item->filter, err);

	if (r < 0 && names->count > 1 && !strstr(err->message, name))
		error_prefix(err, r, "for %s, ", name);
	return r < 0 ? spec_locate(spec, is_end ? "until_filter" : "filter", r, err) : 0;
}

static int acquire_all(struct resolution *work, const struct strv *names)
{
	const struct spec *spec = work->spec;
	struct source_request request = request_for(spec, work->origin, names == &work->ends);
	struct source_list *sources = work->sources;
	const struct strv *fetch = request.is_end ? &work->end_fetch : &work->start_fetch;
	size_t first = sources->count;

	request.fetch = fetch->count ? fetch : NULL;
	request.source_count = names->count;
	for (size_t i = 0; i < names->count; i++) {
		struct source_item *item = &sources->items[sources->count];
		const char *name = names->items[i];

		if (work->origin->before)
			request.before =
				source_list_find(work->origin->before, name, request.is_end);
		item->is_named = strv_contains(&work->named, name);

		int r = source_acquire(&request, name, &item->source, work->err);
		bool is_last_hope = sources->count == first && i + 1 == names->count;

		if (r == -ENXIO && !item->is_named && !is_last_hope) {
			log_debug("%s: leaving out %s: %s", spec->name, name, work->err->message);
			source_release(&item->source);
			continue;
		}
		sources->count++;
		if (r < 0 && request.fetch && starts_with(work->err->message, "fetch:"))
			return spec_locate(spec, "fetch", r, work->err);
		if (r < 0)
			return spec_locate(spec, request.is_end ? "until" : "event", r, work->err);
	}
	return 0;
}

/* A return counts as named, since its start cannot do without it. */
static int name_returns(struct resolution *work)
{
	for (size_t i = 0; i < work->sources->start_count; i++) {
		int r = source_name_return(source_list_name(work->sources, i), &work->ends,
					   work->err);

		if (r < 0)
			return spec_locate(work->spec, "until", r, work->err);
	}
	return strv_add_all(&work->named, &work->ends) < 0 ? error_no_memory(work->err) : 0;
}

static bool has_field(const struct source_list *sources, const char *name)
{
	bool of_end = starts_with(name, END_PREFIX);

	for (size_t i = of_end ? sources->start_count : 0;
	     i < (of_end ? sources->count : sources->start_count); i++)
		if (!event_format_field(source_list_format(sources, i),
					name + (of_end ? strlen(END_PREFIX) : 0), NULL))
			return false;
	return true;
}

static void release_all(struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		source_release(&sources->items[i].source);
		free(sources->items[i].filter);
	}
	sources->count = sources->start_count = 0;
}

/* A field that is only shown can be null. One that selects or pairs hits cannot be done without. */
static int find_missing_fields(struct resolution *work)
{
	const struct spec *spec = work->spec;
	bool can_run = true;

	STRV_EACH(name, &spec->optional_fields) {
		if (has_field(work->sources, name))
			continue;
		if (strv_add(&work->sources->missing_fields, name) < 0)
			return error_no_memory(work->err);
		can_run &= strv_contains(&spec->by, name) || strv_contains(&spec->fields, name);
	}
	if (!can_run)
		release_all(work->sources);
	return 0;
}

static void resolution_clear(struct resolution *work)
{
	strv_clear(&work->starts);
	strv_clear(&work->ends);
	strv_clear(&work->named);
	strv_clear(&work->start_fetch);
	strv_clear(&work->end_fetch);
}

int source_list_resolve(struct source_list *sources, const struct spec *spec,
			const struct source_origin *origin, struct error *err)
{
	CLEANUP(resolution_clear) struct resolution work = { sources, spec, origin, .err = err };
	bool has_returns = spec_until_return(spec), has_ends = spec->until.count && !has_returns;
	int r;

	sources->stamp = source_list_stamp(spec, origin);
	if ((r = source_check_spec(spec, err)) < 0 ||
	    (r = match_patterns(&work, &spec->events, &work.starts)) < 0 ||
	    (has_ends && (r = match_patterns(&work, &spec->until, &work.ends)) < 0))
		return r;
	if (!work.starts.count || (has_ends && !work.ends.count))
		return 0;
	sources->items = calloc(work.starts.count + (has_returns ? work.starts : work.ends).count,
				sizeof(*sources->items));
	r = has_returns ? fetch_divide(&spec->fetch, &work.start_fetch, &work.end_fetch)
			: strv_add_all(&work.start_fetch, &spec->fetch);
	if (!sources->items || r < 0)
		return error_no_memory(err);
	r = acquire_all(&work, &work.starts);
	sources->start_count = sources->count;
	if (r == 0 && has_returns)
		r = name_returns(&work);
	r = r ?: acquire_all(&work, &work.ends) ?: find_missing_fields(&work);
	for (size_t i = 0; i < sources->count && r == 0; i++)
		r = apply_keys(&work, i);
	return r;
}

void source_list_clear(struct source_list *sources)
{
	release_all(sources);
	free(sources->items);
	strv_clear(&sources->missing_fields);
	strv_clear(&sources->missing);
	*sources = (struct source_list){ 0 };
}

bool source_list_names_files(const struct spec *spec)
{
	STRV_EACH(pattern, &spec->events)
		if (source_names_file(pattern))
			return true;
	STRV_EACH(pattern, &spec->until)
		if (source_names_file(pattern))
			return true;
	return false;
}

uint64_t source_list_stamp(const struct spec *spec, const struct source_origin *origin)
{
	struct source_request request = request_for(spec, origin, false);
	uint64_t stamp = 0;

	STRV_EACH(pattern, &spec->events)
		stamp = 31 * stamp + source_stamp(&request, pattern);
	STRV_EACH(pattern, &spec->until)
		stamp = 31 * stamp + source_stamp(&request, pattern);
	return stamp;
}

bool source_list_is_overwritten(const struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		const struct event_source *source = &sources->items[i].source;

		if (source->is_overwritten && source->is_overwritten(source))
			return true;
	}
	return false;
}

void source_list_distrust(const struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].source.distrust)
			sources->items[i].source.distrust(&sources->items[i].source);
}

void source_list_inherit(const struct source_list *sources, const struct source_list *from)
{
	for (size_t i = 0; i < sources->count; i++) {
		const struct event_source *source = &sources->items[i].source;
		const struct event_source *earlier =
			source->inherit ? source_list_find(from, source->format->name,
							   i >= sources->start_count)
					: NULL;

		if (earlier)
			source->inherit(source, earlier);
	}
}

void source_list_upkeep(const struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].source.upkeep)
			sources->items[i].source.upkeep(&sources->items[i].source);
}

const struct source_extra *source_list_extra(const struct source_list *sources, size_t number,
					     unsigned *ret_source)
{
	for (*ret_source = 0; *ret_source < sources->count; ++*ret_source) {
		const struct event_source *source = &sources->items[*ret_source].source;

		if (number < source->extra_count)
			return &source->extras[number];
		number -= source->extra_count;
	}
	return NULL;
}

bool source_list_has_same_targets(const struct source_list *a, const struct source_list *b)
{
	for (size_t i = 0; i < MIN(a->count, b->count); i++)
		if (a->items[i].source.target != b->items[i].source.target)
			return false;
	return a->count == b->count;
}

bool source_list_has_probes(const struct source_list *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].source.probe)
			return true;
	return false;
}

uint64_t source_list_misses(const struct source_list *sources)
{
	uint64_t misses = 0;

	for (size_t i = 0; i < sources->count; i++)
		if (!sources->items[i].source.cannot_miss)
			misses += dynamic_event_misses(sources->items[i].source.probe);
	return misses;
}

const struct event_source *source_list_find(const struct source_list *sources, const char *name,
					    bool is_end)
{
	for (size_t i = is_end ? sources->start_count : 0;
	     i < (is_end ? sources->count : sources->start_count); i++)
		if (strcmp(source_list_name(sources, i), name) == 0)
			return &sources->items[i].source;
	return NULL;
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
	log_warning_of(sources, spec, "filter", spec_kernel_filter(spec), 0);
	log_warning_of(sources, spec, "until_filter", spec->until_filter, sources->start_count);
	log_warning_of(sources, spec, "keep", spec->keep,
		       spec->until.count ? sources->start_count : 0);
	STRV_EACH(name, &sources->missing_fields)
		log_about(LOG_WARNING, spec->name,
			  "%s: this kernel's events lack the field %s, so %s", spec->name, name,
			  sources->count ? "it goes without" : "it does not run");
	STRV_EACH(pattern, &sources->missing)
		if (counter_classify(pattern, NULL))
			log_about(LOG_WARNING, spec->name,
				  "%s: going without %s, which this machine lacks", spec->name,
				  pattern);
		else
			log_about(LOG_WARNING, spec->name,
				  "%s: %s no %s; it is attached if %s brings it", spec->name,
				  source_names_file(pattern) ? "there is" : "this kernel has",
				  pattern, source_names_file(pattern) ? "a new file" : "a module");
}
