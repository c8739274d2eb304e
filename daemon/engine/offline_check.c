/* Each subscription is built as for a load, for an imagined host that has whatever it names. */
#include "engine/offline_check.h"

#include "common/comparison.h"
#include "engine/subscription.h"
#include "process/argv.h"

/* The daemon's threads are part of each filter, whose length is limited. */
#define LONGEST_TID 4000000

struct check {
	struct event_base *base;
	struct runtime runtime;
	struct offline_report *report;
	bool lacks_memory;
};

static void add_unchecked(struct check *check, const struct error *note)
{
	check->lacks_memory |= strv_add(&check->report->unchecked, note->message) < 0;
}

static void note_key(struct check *check, const struct spec *spec, const char *key, bool is_given,
		     const char *what)
{
	struct error note;

	if (!is_given)
		return;
	error_set(&note, 0, "not checked: whether the host has %s", what);
	spec_locate(spec, key, 0, &note);
	add_unchecked(check, &note);
}

static void note_group(struct check *check, const struct config *config, const char *key,
		       const char *name)
{
	struct error note;

	if (!name)
		return;
	error_set(&note, 0, "not checked: whether the host has this group");
	config_locate(config, key, 0, &note);
	add_unchecked(check, &note);
}

/* Returns whether only the host can look up one of the patterns, and notes the first of those. */
static bool need_host(struct check *check, const struct spec *spec, const struct strv *patterns)
{
	bool is_end = patterns == &spec->until;
	struct source_request request = { &check->runtime.catalog, spec, .is_end = is_end };
	struct error note;
	size_t i = 0;

	while (i < patterns->count && source_works_offline(&request, patterns->items[i]))
		i++;
	/* Without format files that goes for nearly every subscription, and is said once. */
	if (i == patterns->count || !request.catalog->tracefs)
		return i < patterns->count;
	error_set(&note, 0,
		  "not checked: the events and fields of %s, since %.200s%s needs the host",
		  spec->name, patterns->items[i], spec->fetch.count ? " with fetch" : "");
	if (is_end)
		spec_locate(spec, "until", 0, &note);
	else
		spec_locate_event(spec, i, 0, &note);
	add_unchecked(check, &note);
	return true;
}

/* A misspelt tracepoint is found even in a subscription that cannot be built. */
static int match_tracepoints(struct check *check, const struct spec *spec, struct error *err)
{
	struct source_request request = { &check->runtime.catalog, .root_fd = -1 };

	for (size_t i = 0; i < spec->events.count && !spec->optional; i++) {
		CLEANUP(strv_clear) struct strv names = { 0 };
		const char *pattern = spec->events.items[i];

		if (source_works_offline(&request, pattern) &&
		    source_match(&request, pattern, &names, err) < 0)
			return spec_locate_event(spec, i, ENOENT, err);
	}
	return 0;
}

static bool take_any_name(struct filter_parser *parser, struct span name)
{
	return true;
}

static void *take_any_value(struct filter_parser *parser, enum filter_op op)
{
	struct comparison ignored;

	if (!skip_token(&parser->at, "CPUS{"))
		return comparison_parse(parser, op, &ignored) ? parser : NULL;
	parser->at = strchrnul(parser->at, '}');
	return skip_token(&parser->at, "}")
		       ? parser
		       : filter_parser_fail(parser, parser->at, "expected '}'");
}

/* Without fields, only a filter's grammar can be checked. text may be NULL. */
static int check_grammar(const struct spec *spec, const char *key, const char *text,
			 struct error *err)
{
	CLEANUP(filter_parser_clear)
	struct filter_parser parser = { text, take_any_name, .take_value = take_any_value };

	if (!text || filter_parse(&parser))
		return 0;
	return spec_locate(spec, key, error_set(err, parser.status, "%s", parser.error), err);
}

static int check_without_fields(struct check *check, const struct spec *spec, struct error *err)
{
	struct redaction *redaction = NULL;
	int r = redaction_new(&spec->redact, &redaction, err);

	ref_drop(redaction);
	if (r < 0)
		return spec_locate(spec, "redact", r, err);

	const char *const filters[][2] = {
		{ "filter", spec->filter },
		{ "and", spec->narrowing },
		{ "until_filter", spec->until_filter },
		{ "keep", spec->keep },
		{ "having", spec->having },
	};

	for (size_t i = 0; i < ARRAY_SIZE(filters) && r == 0; i++)
		r = check_grammar(spec, filters[i][0], filters[i][1], err);
	return r ?: source_check_spec(spec, err) ?: match_tracepoints(check, spec, err);
}

/* Takes spec. */
static int build(struct check *check, struct spec *spec, struct error *err)
{
	struct subscription *sub;
	int r = subscription_new(spec, (struct tracer){ 0 }, NULL, &check->runtime, &sub, err);

	if (r == 0) {
		subscription_log_filters(sub);
		source_list_log_warnings(&sub->sources, spec);
	}
	/* An optional subscription whose events are all absent is not built. */
	if (r == 0 && !sub->sources.count) {
		note_key(check, spec, "optional", true, "a module with these events and fields");
		check->report->unbuilt_count++;
		r = check_without_fields(check, spec, err);
	}
	if (sub)
		subscription_free(sub);
	return r;
}

static int check_entry(struct check *check, struct config_entry *entry, struct error *err)
{
	const struct spec *spec = entry->spec;

	if (entry->is_broken)
		return match_tracepoints(check, spec, err);
	if (cgroup_scope_check(spec, err) < 0)
		return spec_locate(spec, spec->cgroup ? "cgroup" : "unit", -EINVAL, err);

	bool needs_host = need_host(check, spec, &spec->events) ||
			  (!spec_until_return(spec) && need_host(check, spec, &spec->until));

	note_key(check, spec, "pid", spec->pid, "this process");
	note_key(check, spec, "cgroup", spec->cgroup, "this cgroup");
	note_key(check, spec, "unit", spec->unit, "this unit");
	note_key(check, spec, "cpus", cpuset_count(&spec->cpus), "these CPUs");
	note_key(check, spec, "readers", spec->readers.count, "these groups");
	check->report->unbuilt_count += needs_host;
	return needs_host ? check_without_fields(check, spec, err)
			  : build(check, TAKE(entry->spec), err);
}

/* The loop never runs, so the tracker needs no threads. */
static int imagine_host(struct check *check, struct error *err)
{
	struct runtime *runtime = &check->runtime;
	int r;

	if (!(check->base = event_base_new()) || !(runtime->ksyms = ksyms_new("")))
		return error_no_memory(err);
	if ((r = drain_new(check->base, &(struct drain_hooks){ 0 }, &runtime->drain, err)) < 0 ||
	    (r = tracker_new(runtime->drain, NULL, &runtime->tracker, err)) < 0)
		return r;
	runtime->tracker->has_global_pids = true;
	memset(&runtime->possible, 0xff, sizeof(runtime->possible));
	cpuset_add(&runtime->online, 0);
	for (int i = 0; i < SELF_THREADS; i++)
		runtime->self.tids[i] = LONGEST_TID + i;
	return 0;
}

static void check_clear(struct check *check)
{
	tracker_free(check->runtime.tracker);
	drain_free(check->runtime.drain);
	ksyms_free(check->runtime.ksyms);
	if (check->base)
		event_base_free(check->base);
}

int offline_check_run(struct config *config, struct tracefs *tracefs, struct offline_report *report,
		      struct error *err)
{
	CLEANUP(check_clear)
	struct check check = {
		.runtime = { .catalog = { tracefs, .inotify_fd = -1, .is_offline = true } },
		.report = report,
	};
	struct error mistake;
	int r = imagine_host(&check, err);

	if (r < 0)
		return r;
	check.lacks_memory = strv_add_all(&report->errors, &config->errors) < 0;
	note_group(&check, config, "socket_group", config->socket_group);
	note_group(&check, config, "admin_group", config->admin_group);
	for (size_t i = 0; i < config->count && report->errors.count <= CONFIG_ERRORS_MAX; i++)
		if (check_entry(&check, &config->entries[i], &mistake) < 0)
			check.lacks_memory |= config_errors_append(&report->errors, &mistake) < 0;
	return check.lacks_memory ? error_no_memory(err) : 0;
}

void offline_report_clear(struct offline_report *report)
{
	strv_clear(&report->errors);
	strv_clear(&report->unchecked);
}
