#include "source/source.h"

#include <malloc.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "fetch/fetch.h"
#include "fetch/kernel_types.h"
#include "filter/filter.h"
#include "source/dynamic_event.h"
#include "source/elf_query.h"
#include "source/kernel_functions.h"
#include "source/source_counter.h"

/* bpftrace's way to write a tracepoint. */
#define TRACEPOINT_PREFIX "tracepoint:"

static const struct source_kind *const kinds[] = { &source_cpu_clock, &source_watch,
						   &source_tcp,       &source_counter,
						   &source_kprobe,    &source_uprobe,
						   &source_tracepoint };

static atomic_bool has_cache;
static uint64_t last_lookup_ns;

static const struct source_kind *kind_of(const char *pattern)
{
	const struct source_kind *const *kind = kinds;

	while ((*kind)->claims && !(*kind)->claims(pattern))
		kind++;
	return *kind;
}

static bool has_kind(const struct strv *patterns, const struct source_kind *kind)
{
	STRV_EACH(pattern, patterns)
		if (kind_of(pattern) == kind)
			return true;
	return false;
}

int source_check_spec(const struct spec *spec, struct error *err)
{
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(kinds) && r == 0; i++)
		if (has_kind(&spec->events, kinds[i]) ||
		    (!spec_until_return(spec) && has_kind(&spec->until, kinds[i])))
			r = kinds[i]->check(spec, err);
	return r;
}

int source_check_hit_keys(const struct spec *spec, struct error *err)
{
	static const char *const ring_keys[] = { "sample_every", "max_rate", NULL };

	if (spec->frequency)
		return spec_refuse(
			spec, "frequency",
			"applies only to cpu-clock and counters; for tracepoints use sample_every",
			err);
	if (spec_only_counts(spec))
		return spec_refuse_any(
			spec, ring_keys,
			"saves nothing here, since interval alone is counted in the kernel", err);
	return 0;
}

bool source_names_file(const char *pattern)
{
	return kind_of(pattern)->stamp;
}

bool source_works_offline(const struct source_request *request, const char *pattern)
{
	const struct source_kind *kind = kind_of(pattern);

	return kind->works_offline && kind->works_offline(request);
}

uint64_t source_stamp(const struct source_request *request, const char *pattern)
{
	return source_names_file(pattern) ? kind_of(pattern)->stamp(request, pattern) : 0;
}

bool source_has_cache(void)
{
	return has_cache;
}

uint64_t source_last_lookup_ns(void)
{
	return last_lookup_ns;
}

void source_forget(void)
{
	elf_query_forget();
	kernel_types_forget();
	kernel_functions_forget();
	has_cache = false;
	malloc_trim(0);
}

/* A module that comes or goes sends a uevent, and outdates the cache. */
static void check_cache(void)
{
	static long long cached_at;
	long long now = 0;

	if ((file_read_number("/sys/kernel/uevent_seqnum", &now) < 0 || now != cached_at) &&
	    has_cache)
		source_forget();
	cached_at = now;
}

int source_note_lookup(int r)
{
	last_lookup_ns = clock_mono_ns();
	has_cache =
		kernel_types_are_loaded() || kernel_functions_are_loaded() || elf_query_has_cache();
	return r;
}

int source_match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	const struct source_kind *kind = kind_of(pattern);

	if (starts_with(pattern, TRACEPOINT_PREFIX))
		pattern += strlen(TRACEPOINT_PREFIX);
	check_cache();

	int r = kind->match(request, pattern, names, err);

	if (r == -ENOENT && !kind->claims)
		source_counter_suggest(pattern, err);
	return source_note_lookup(r);
}

int source_name_return(const char *name, struct strv *names, struct error *err)
{
	const struct source_kind *kind = kind_of(name);
	int r = kind->name_return ? kind->name_return(name, names, err) : -ENOENT;

	if (r != -ENOENT)
		return r;
	return error_set(err, EINVAL,
			 "%.200s has no return, as a kprobe, a uprobe or a syscalls:sys_enter_* "
			 "has; name the event that ends it",
			 name);
}

int source_acquire(const struct source_request *request, const char *name, struct event_source *ret,
		   struct error *err)
{
	*ret = (struct event_source){ .kind = kind_of(name) };
	return source_note_lookup(ret->kind->acquire(request, name, ret, err));
}

int source_compile_filter(struct event_source *source, const char *text, char **ret,
			  struct error *err)
{
	return source->compile_filter ? source->compile_filter(source, text, ret, err)
				      : filter_compile(source->format, text, ret, err);
}

void source_release(struct event_source *source)
{
	if (source->free_state)
		source->free_state(source->state);
	free(source->kernel_filter);
	for (size_t i = 0; i < source->extra_count; i++)
		free(source->extras[i].filter);
	fetch_plan_free(source->plan);
	dynamic_event_release(source->probe);
	event_format_free(source->format);
	*source = (struct event_source){ 0 };
}
