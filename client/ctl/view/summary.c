#include "ctl/view/summary.h"

#include "ctl/symbols/symbols.h"
#include "ctl/view/counters.h"
#include "ctl/view/print.h"

#define GROUPS_SHOWN 30
#define CPUS_SHOWN 8
#define BAR_LABEL_COLUMNS 34
#define LOG2_BUCKETS 65

static int busier_first(const void *a, const void *b)
{
	uint64_t left = value_uint64(*(json_object *const *)a, "count");
	uint64_t right = value_uint64(*(json_object *const *)b, "count");

	return (left < right) - (left > right);
}

static int longer_first(const void *a, const void *b)
{
	double left = value_double(*(json_object *const *)a, "sum");
	double right = value_double(*(json_object *const *)b, "sum");

	return (left < right) - (left > right) ?: busier_first(a, b);
}

static bool sums_durations(json_object *summary)
{
	return strcasecmp(value_string(summary, "sum"), "duration_ns") == 0;
}

uint64_t summary_weight(json_object *summary)
{
	return MAX(value_uint64(summary, "weight"), 1);
}

json_object *summary_sort_groups(json_object *summary)
{
	json_object *groups = value_at(summary, "groups");

	if (value_length(groups) > 1)
		json_object_array_sort(groups, busier_first);
	return groups;
}

static void share(json_object *object, const char *name, json_object *member)
{
	if (member)
		value_set(object, name, json_object_get(member));
}

/* Names in `by` may be in capitals, and may have their place in an event before them. */
static json_object *find_key(json_object *group, const char *place, const char *name)
{
	MEMBERS_EACH(entry, value_member(group, "key")) {
		const char *given = MEMBER_NAME(entry);

		if (strcasecmp(
			    given + (strncasecmp(given, place, strlen(place)) ? 0 : strlen(place)),
			    name) == 0)
			return MEMBER_VALUE(entry);
	}
	return NULL;
}

/* The stack in a group's key, or NULL. */
static json_object *group_stack(json_object *group)
{
	json_object *stack = find_key(group, "", "stack");

	return json_object_is_type(stack, json_type_object) ? stack : NULL;
}

json_object *summary_group_as_event(json_object *summary, json_object *group)
{
	json_object *event = must(json_object_new_object()), *process = json_object_new_object(),
		    *cgroup = json_object_new_object();

	value_set(event, "process", process);
	value_set(event, "cgroup", cgroup);
	share(event, "time", value_member(summary, "time"));
	share(event, "truncated", value_member(group, "truncated"));
	share(event, "stack", group_stack(group));
	share(event, "pid", find_key(group, "", "pid"));
	share(event, "comm", find_key(group, "", "comm") ?: value_member(summary, "sub"));
	share(process, "uid", find_key(group, "process.", "uid"));
	share(cgroup, "unit", find_key(group, "cgroup.", "unit"));
	share(cgroup, "container", find_key(group, "cgroup.", "container"));
	if (!value_member(group, "key"))
		value_set_string(event, "comm", "[past the limit]");
	return event;
}

char *summary_group_name(json_object *group)
{
	OWNED *key = value_at(group, "key") ? must(json_object_new_object()) : NULL;
	CLEANUP(freep) char *fields = NULL;
	FILE *out = memstream_open(&fields);

	/* An unknown value is kept, as null. */
	MEMBERS_EACH(entry, value_at(group, "key"))
		if (!json_object_is_type(MEMBER_VALUE(entry), json_type_object))
			json_object_object_add(key, MEMBER_NAME(entry),
					       json_object_get(MEMBER_VALUE(entry)));
	print_fields(out, key, value_at(group, "text"));
	fclose(out);
	return must(strdup(fields[0]            ? fields + 1
			   : group_stack(group) ? "stack"
			   : key                ? "(all)"
						: "(past the limit)"));
}

struct formatted summary_amount(json_object *summary, const char *member, double value)
{
	const char *suffix = strrchr(value_string(summary, member), '_');

	return suffix && strcmp(suffix, "_ns") == 0 ? format_duration(value) : format_count(value);
}

/* Merges the daemon's fine buckets. Bucket 0 holds values up to zero, and k up to 2^k - 1. */
static void add_log2_buckets(json_object *histogram, uint64_t counts[LOG2_BUCKETS])
{
	json_object *buckets = value_at(histogram, "buckets");

	for (size_t i = 0; i < value_length(buckets); i++) {
		json_object *bound = value_item(value_item(buckets, i), 0);
		json_object *count = value_item(value_item(buckets, i), 1);

		if (!json_object_is_type(bound, json_type_int) ||
		    !json_object_is_type(count, json_type_int))
			continue;

		uint64_t upper = json_object_get_uint64(bound); /* 0 if it is negative */

		counts[upper ? 64 - __builtin_clzll(upper) : 0] += json_object_get_uint64(count);
	}
}

static void print_bars(FILE *out, json_object *summary, json_object *histogram, size_t width)
{
	size_t columns =
		MIN(MAX(width, BAR_LABEL_COLUMNS + 5) - BAR_LABEL_COLUMNS, BAR_COLUMNS_MAX);
	uint64_t counts[LOG2_BUCKETS] = { 0 }, most = 0;
	int first = LOG2_BUCKETS, last = -1;

	add_log2_buckets(histogram, counts);
	for (int order = 0; order < LOG2_BUCKETS; order++) {
		if (counts[order]) {
			first = MIN(first, order);
			last = order;
			most = MAX(most, counts[order]);
		}
	}
	for (int order = first; order <= last; order++) {
		double low = order ? (double)(UINT64_C(1) << (order - 1)) : 0;
		double high = order ? 2 * low - 1 : 0;

		fprintf(out, "\n    %7s .. %-7s %9" PRIu64 " %s",
			order ? summary_amount(summary, "histogram", low).text : "",
			summary_amount(summary, "histogram", high).text, counts[order],
			format_bar((double)counts[order] / (double)most, columns).text);
	}
}

/* A line for each part, with each function before its caller. */
static void print_stack(FILE *out, json_object *summary, json_object *group, const char *host)
{
	OWNED *event = summary_group_as_event(summary, group);
	json_object *kernel = value_at(event, "stack.kernel"),
		    *user = value_at(event, "stack.user");

	for (size_t i = 0; i < value_length(kernel); i++) {
		const char *name = json_object_get_string(value_item(kernel, i)) ?: "?";

		fputs(i ? " < " : "\n             kernel: ", out);
		terminal_write(out, name, strcspn(name, "+"));
	}
	for (size_t i = 0; i < value_length(user); i++) {
		CLEANUP(freep)
		char *name = symbols_label(value_item(user, i), i == 0, event, host).text;

		fputs(i ? " < " : "\n             user: ", out);
		terminal_puts(out, name);
	}
	if (value_at(event, "truncated"))
		fputs(" (truncated)", out);
}

static void print_group(FILE *out, json_object *summary, json_object *group, const char *host,
			size_t width)
{
	static const char *const marks[] = { "min", "p50", "p90", "p99", "max" };
	json_object *histogram = value_at(group, "histogram");
	CLEANUP(freep) char *name = summary_group_name(group);

	fprintf(out, "\n  %9" PRIu64 "  %s", value_uint64(group, "count"), name);
	if (value_at(group, "sum")) {
		fputs("  sum ", out);
		if (sums_durations(summary))
			fputs(format_duration(value_double(group, "sum")).text, out);
		else
			print_value(out, value_at(group, "sum"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (value_at(histogram, marks[i]))
			fprintf(out, "  %s %s", marks[i],
				summary_amount(summary, "histogram",
					       value_double(histogram, marks[i]))
					.text);
	if (group_stack(group))
		print_stack(out, summary, group, host);
	print_bars(out, summary, histogram, width);
}

void summary_print(FILE *out, json_object *summary, const char *host, size_t width)
{
	json_object *groups = summary_sort_groups(summary), *per_cpu = value_at(summary, "per_cpu");
	uint64_t count = value_uint64(summary, "count"), lost = value_uint64(summary, "lost");
	uint64_t weight = summary_weight(summary);
	double interval_ns = value_double(summary, "interval_ns");

	if (value_at(summary, "counters")) {
		counters_print(out, summary, GROUPS_SHOWN, width);
		return;
	}
	fprintf(out, "%" PRIu64 " in %s", count, format_duration(interval_ns).text);
	if (weight > 1)
		fprintf(out, ", sampled 1 in %" PRIu64, weight);
	if (interval_ns > 0)
		fprintf(out, " (%s/s)",
			format_count((double)count * (double)weight * 1e9 / interval_ns).text);
	if (lost)
		fprintf(out, ", LOST %" PRIu64, lost);
	if (count && value_first_member(per_cpu) && value_count_members(per_cpu) <= CPUS_SHOWN) {
		fputs(", by CPU:", out);
		print_fields(out, per_cpu, NULL);
	}
	/* One long wait matters more than many short ones, and must not fall off the list. */
	if (sums_durations(summary) && value_length(groups) > 1)
		json_object_array_sort(groups, longer_first);
	for (size_t i = 0; i < MIN(value_length(groups), GROUPS_SHOWN); i++)
		print_group(out, summary, value_item(groups, i), host, width);
	if (value_length(groups) > GROUPS_SHOWN)
		fprintf(out, "\n  and %zu smaller groups, which --json shows",
			value_length(groups) - GROUPS_SHOWN);
}
