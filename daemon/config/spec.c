#include "config/spec.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "config/keys.h"

/* Such a key changes which hits a summary counts, or how often, but not what a count means. */
#define KEEPS_TOTALS .keeps_totals = true
#define AT(member) .offset = offsetof(struct spec, member)
#define GIB (1024 * MIB)
#define DAY_NS (86400 * NS_PER_S)

static const struct key keys[] = {
	{ "event", KEY_LIST, AT(events), .repeats = true },
	{ "filter", KEY_FILTER, AT(filter), KEEPS_TOTALS },
	{ "and", KEY_FILTER, AT(narrowing), KEEPS_TOTALS },
	{ "fields", KEY_LIST, AT(fields), KEEPS_TOTALS },
	{ "fetch", KEY_TEXTS, AT(fetch), .max = 64, .repeats = true, .is_code = true },
	{ "frequency", KEY_COUNT, AT(frequency), .min = 1, .max = 10000 },
	{ "sample_every", KEY_COUNT, AT(sample_every), .min = 1, .max = 1000000000 },
	{ "max_rate", KEY_COUNT, AT(max_rate), .min = 1, .max = 1000000000, KEEPS_TOTALS },
	{ "buffer", KEY_BYTES, AT(buffer_bytes), .min = 4 * KIB, .max = GIB, KEEPS_TOTALS },
	{ "backlog", KEY_BYTES, AT(backlog_bytes), "4M", .min = 4 * KIB, .max = GIB, KEEPS_TOTALS },
	{ "optional", KEY_YES_NO, AT(optional), .fallback = "no", KEEPS_TOTALS },
	{ "optional_fields", KEY_LIST, AT(optional_fields), KEEPS_TOTALS },
	{ "enabled", KEY_YES_NO, AT(enabled), .fallback = "yes", KEEPS_TOTALS },
	{ "readers", KEY_LIST, AT(readers) },
	{ "cpus", KEY_CPUS, AT(cpus), KEEPS_TOTALS },
	{ "pid", KEY_COUNT, AT(pid), .min = 1, .max = 4194304, KEEPS_TOTALS },
	{ "from_exec", KEY_YES_NO, AT(from_exec), .fallback = "no", KEEPS_TOTALS },
	{ "cgroup", KEY_TEXT, AT(cgroup), KEEPS_TOTALS },
	{ "unit", KEY_WORD, AT(unit), KEEPS_TOTALS },
	{ "context", KEY_FLAGS, AT(context),
	  .words = { "process", "cmdline", "cgroup", "login", "cwd", "ancestors" }, KEEPS_TOTALS },
	{ "stack", KEY_FLAGS, AT(stack), .words = { "kernel", "user" } },
	{ "unwind", KEY_FLAGS, AT(unwind), .words = { "fp", "dwarf" } },
	{ "unwind_size", KEY_BYTES, AT(unwind_bytes), "32K", .min = KIB, .max = 60 * KIB,
	  KEEPS_TOTALS },
	{ "subject", KEY_WORD, AT(subject) },
	{ "redact", KEY_TEXTS, AT(redact), .max = 32, .repeats = true, KEEPS_TOTALS },
	{ "until", KEY_LIST, AT(until) },
	{ "until_filter", KEY_FILTER, AT(until_filter), KEEPS_TOTALS },
	{ "match", KEY_LIST, AT(match), KEEPS_TOTALS },
	{ "keep", KEY_FILTER, AT(keep), KEEPS_TOTALS },
	{ "timeout", KEY_NANOSECONDS, AT(timeout_ns), "5m", .min = NS_PER_MS, .max = 365 * DAY_NS,
	  KEEPS_TOTALS },
	{ "min_duration", KEY_NANOSECONDS, AT(min_duration_ns), .max = DAY_NS, KEEPS_TOTALS },
	{ "interval", KEY_NANOSECONDS, AT(interval_ns), .min = 10 * NS_PER_MS, .max = DAY_NS,
	  KEEPS_TOTALS },
	{ "by", KEY_LIST, AT(by) },
	{ "sum", KEY_WORD, AT(sum) },
	{ "histogram", KEY_WORD, AT(histogram) },
	{ "having", KEY_FILTER, AT(having), KEEPS_TOTALS },
	{ "trigger", KEY_LIST, AT(triggers), KEEPS_TOTALS },
	{ "before", KEY_NANOSECONDS, AT(before_ns), "30s", .max = DAY_NS, KEEPS_TOTALS },
	{ "after", KEY_NANOSECONDS, AT(after_ns), .max = DAY_NS, KEEPS_TOTALS },
	{ "cooldown", KEY_NANOSECONDS, AT(cooldown_ns), .max = DAY_NS, KEEPS_TOTALS },
	{ 0 },
};

_Static_assert(ARRAY_SIZE(keys) <= SPEC_KEYS_MAX, "key_lines has a place for each key");

struct rule {
	const char *key, *other, *reason;
};

static const struct rule needs[] = {
	{ "until_filter", "until", "the event that it filters" },
	{ "match", "until", "the event that ends a pair" },
	{ "timeout", "until", "the event that ends a pair" },
	{ "min_duration", "until", "the event that ends a pair" },
	{ "by", "interval", "such as 'interval = 10s'" },
	{ "sum", "interval", "such as 'interval = 10s'" },
	{ "histogram", "interval", "such as 'interval = 10s'" },
	{ "having", "interval", "such as 'interval = 10s'" },
	{ "before", "trigger", "the subscriptions that start a capture" },
	{ "after", "trigger", "the subscriptions that start a capture" },
	{ "cooldown", "trigger", "the subscriptions that start a capture" },
	{ "from_exec", "pid", "the process whose exec starts the subscription" },
};

static const struct rule excludes[] = {
	{ "cgroup", "pid", "a subscription has one scope" },
	{ "unit", "pid", "a subscription has one scope" },
	{ "unit", "cgroup", "a subscription has one scope" },
	{ "trigger", "interval",
	  "a recorder holds events; give the summary a subscription of its own" },
	{ "sample_every", "until", "most starts would miss their ends" },
};

struct spec *spec_new(const char *name, const char *file, unsigned line)
{
	struct spec *spec = calloc(1, sizeof(*spec));

	if (!spec || (file && !(spec->file = strdup(file)))) {
		free(spec);
		return NULL;
	}
	snprintf(spec->name, sizeof(spec->name), "%s", name);
	spec->line = line;
	for (const struct key *key = keys; key->name; key++)
		key_reset(key, spec);
	return spec;
}

struct spec *spec_copy(const struct spec *spec)
{
	struct spec *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *spec;
	copy->event_lines = NULL;
	copy->event_line_count = 0;
	copy->joined_filter = NULL;

	bool failed = spec->file && !(copy->file = strdup(spec->file));

	for (const struct key *key = keys; key->name; key++)
		failed |= key_copy(key, copy, spec) < 0;
	if (failed)
		spec_free(TAKE(copy));
	return copy;
}

void spec_free(struct spec *spec)
{
	if (!spec)
		return;
	for (const struct key *key = keys; key->name; key++)
		key_reset(key, spec);
	free(spec->joined_filter);
	free(spec->event_lines);
	free(spec->file);
	free(spec);
}

/* Without memory for this, a message names the first line with `event`. */
static void note_event_lines(struct spec *spec, unsigned line)
{
	if (spec->event_line_count == spec->events.count)
		return;

	unsigned *lines = reallocarray(spec->event_lines, spec->events.count, sizeof(*lines));

	if (!lines)
		return;
	spec->event_lines = lines;
	while (spec->event_line_count < spec->events.count)
		lines[spec->event_line_count++] = line;
}

int spec_set(struct spec *spec, const char *name, const char *value, unsigned line,
	     struct error *err)
{
	const struct key *key = key_find(keys, name, err);

	if (!key)
		return -EINVAL;

	unsigned *given = &spec->key_lines[key - keys];

	if (*given && !key->repeats && spec->file)
		return error_set(err, EINVAL, "%s was already given on line %u", key->name, *given);
	if (*given && !key->repeats)
		return error_set(err, EINVAL, "%s was already given", key->name);
	*given = *given ?: MAX(line, 1);

	int r = key_set(key, spec, value, err);
	note_event_lines(spec, line);
	return r;
}

void spec_unset(struct spec *spec, const char *name)
{
	const struct key *key = key_find(keys, name, NULL);

	if (key) {
		key_reset(key, spec);
		spec->key_lines[key - keys] = 0;
		spec->event_line_count = MIN(spec->event_line_count, spec->events.count);
	}
}

static unsigned line_of(const struct spec *spec, const char *name)
{
	const struct key *key = name ? key_find(keys, name, NULL) : NULL;

	return key ? spec->key_lines[key - keys] : 0;
}

int spec_locate(const struct spec *spec, const char *key, int code, struct error *err)
{
	if (key &&
	    (strncmp(err->message, key, strlen(key)) != 0 || err->message[strlen(key)] != ':'))
		error_prefix(err, code, "%s: ", key);
	if (spec->file)
		error_prefix(err, code, "%s:%u: ", spec->file, line_of(spec, key) ?: spec->line);
	return -abs(code);
}

int spec_locate_event(const struct spec *spec, size_t index, int code, struct error *err)
{
	if (!spec->file || index >= spec->event_line_count)
		return spec_locate(spec, "event", code, err);
	return error_prefix(err, code, "%s:%u: event: ", spec->file, spec->event_lines[index]);
}

bool spec_only_counts(const struct spec *spec)
{
	return spec->interval_ns && !spec->by.count && !spec->sum && !spec->histogram &&
	       !spec->until.count && !spec->keep && !spec_daemon_filter(spec);
}

bool spec_until_return(const struct spec *spec)
{
	return strv_contains(&spec->until, "return");
}

int spec_refuse(const struct spec *spec, const char *key, const char *reason, struct error *err)
{
	return spec_locate(spec, key, error_set(err, EINVAL, "%s", reason), err);
}

int spec_refuse_any(const struct spec *spec, const char *const *names, const char *reason,
		    struct error *err)
{
	for (; *names; names++)
		if (line_of(spec, *names))
			return spec_refuse(spec, *names, reason, err);
	return 0;
}

static int validate_rules(const struct spec *spec, struct error *err)
{
	for (const struct rule *rule = needs; rule < needs + ARRAY_SIZE(needs); rule++) {
		if (line_of(spec, rule->key) && !line_of(spec, rule->other)) {
			error_set(err, EINVAL, "needs %s, %s", rule->other, rule->reason);
			return spec_locate(spec, rule->key, EINVAL, err);
		}
	}
	for (const struct rule *rule = excludes; rule < excludes + ARRAY_SIZE(excludes); rule++) {
		if (line_of(spec, rule->key) && line_of(spec, rule->other)) {
			error_set(err, EINVAL, "cannot go with %s: %s", rule->other, rule->reason);
			return spec_locate(spec, rule->key, EINVAL, err);
		}
	}
	return 0;
}

static int validate_until(const struct spec *spec, struct error *err)
{
	if (!spec_until_return(spec) && spec->until.count && !line_of(spec, "match"))
		return spec_refuse(
			spec, "until",
			"needs match, such as 'match = tid', to say which end belongs to "
			"which start",
			err);
	if (spec_until_return(spec) && spec->until.count > 1)
		return spec_refuse(spec, "until", "return cannot go with other ends", err);
	if (spec_until_return(spec) && spec->match.count)
		return spec_refuse(
			spec, "match",
			"cannot go with 'until = return', which pairs each call with its "
			"own return",
			err);
	return 0;
}

static int validate_stack(const struct spec *spec, struct error *err)
{
	bool groups_by_stack = false;

	STRV_EACH(name, &spec->by)
		groups_by_stack |= strcasecmp(name, "stack") == 0;
	if (spec->stack && spec->interval_ns && !groups_by_stack)
		return spec_refuse(spec, "stack",
				   "a summary shows stacks only as keys; add 'by = stack'", err);
	if (spec->unwind == (UNWIND_FP | UNWIND_DWARF))
		return spec_refuse(spec, "unwind", "give fp or dwarf, not both", err);
	if (spec->unwind == UNWIND_DWARF && !(spec->stack & STACK_USER))
		return spec_refuse(spec, "unwind", "is for user stacks; add 'stack = user'", err);
	if (spec->unwind != UNWIND_DWARF && line_of(spec, "unwind_size"))
		return spec_refuse(spec, "unwind_size", "needs 'unwind = dwarf'", err);
#if !defined(HAVE_DW) || !defined(HAVE_ELF)
	if (spec->unwind == UNWIND_DWARF && !spec->optional)
		return spec_refuse(
			spec, "unwind",
			"this tracepointd has only fp; build it with libdw and libelf, on "
			"x86-64 or arm64",
			err);
#endif
	return 0;
}

bool spec_unwinds(const struct spec *spec)
{
#if defined(HAVE_DW) && defined(HAVE_ELF)
	return spec->unwind == UNWIND_DWARF;
#else
	return false;
#endif
}

int spec_validate(const struct spec *spec, struct error *err)
{
	if (!spec->events.count)
		return spec_refuse(spec, NULL,
				   "the subscription has no event; add one such as "
				   "'event = sched:sched_process_exec'",
				   err);

	if (spec->redact.count && !(spec->context & CONTEXT_CMDLINE))
		return spec_refuse(
			spec, "redact",
			"hides arguments only, so it needs 'context = cmdline'; to leave out a "
			"field use fields",
			err);
	if (spec->by.count > SPEC_KEY_NAMES_MAX || spec->match.count > SPEC_KEY_NAMES_MAX)
		return spec_refuse(spec, spec->by.count > SPEC_KEY_NAMES_MAX ? "by" : "match",
				   "more than the limit of 8 names", err);
	if (spec->triggers.count > SPEC_TRIGGERS_MAX)
		return spec_refuse(spec, "trigger", "more than the limit of 32 names", err);

	return validate_until(spec, err) ?: validate_stack(spec, err) ?: validate_rules(spec, err);
}

bool spec_join_filters(struct spec *spec)
{
	if (asprintf(&spec->joined_filter, spec->filter ? "(%s) && (%s)" : "%s", spec->narrowing,
		     spec->filter) < 0)
		spec->joined_filter = NULL;
	return spec->joined_filter;
}

const char *spec_kernel_filter(const struct spec *spec)
{
	return spec->joined_filter ?: spec->filter;
}

const char *spec_daemon_filter(const struct spec *spec)
{
	return spec->joined_filter ? NULL : spec->narrowing;
}

bool spec_equal(const struct spec *a, const struct spec *b)
{
	for (const struct key *key = keys; key->name; key++)
		if (!key_equal(key, a, b))
			return false;
	return true;
}

bool spec_counts_the_same(const struct spec *a, const struct spec *b)
{
	for (const struct key *key = keys; key->name; key++)
		if (!key->keeps_totals && !key_equal(key, a, b))
			return false;
	return true;
}
