#include "source/source.h"

static const struct source_kind *const kinds[] = { &source_cpu_clock, &source_tracepoint };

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
		if (has_kind(&spec->events, kinds[i]) || has_kind(&spec->until, kinds[i]))
			r = kinds[i]->check(spec, err);
	return r;
}

int source_match(struct source_catalog *catalog, const char *pattern, struct strv *names,
		 struct error *err)
{
	return kind_of(pattern)->match(catalog, pattern, names, err);
}

int source_acquire(struct source_catalog *catalog, const char *name, const struct spec *spec,
		   struct event_source *ret, struct error *err)
{
	*ret = (struct event_source){ .kind = kind_of(name) };
	return ret->kind->acquire(catalog, name, spec, ret, err);
}

void source_release(struct event_source *source)
{
	if (source->kind && source->kind->release)
		source->kind->release(source);
	event_format_free(source->format);
	*source = (struct event_source){ 0 };
}
