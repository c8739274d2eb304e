#include "ctl/view/counters.h"

#include "ctl/base/counter.h"
#include "ctl/view/summary.h"
#include "ctl/view/table.h"

/* More than the daemon takes. A file may hold anything. */
#define COUNTERS_SHOWN 64

/* A count, or a rate, in the unit that the summary gives for the counter. */
static struct formatted amount(json_object *described, double count)
{
	const char *unit = value_string(described, "unit");
	double scale = value_double(described, "scale");
	struct formatted result;

	if (strcmp(unit, "ns") == 0 && scale == 0)
		return format_duration(count);
	if (scale == 0 && !unit[0])
		return format_count(count);
	snprintf(result.text, sizeof(result.text), "%.4g %.32s", count * (scale ?: 1), unit);
	return result;
}

static bool never_ran(json_object *counter)
{
	return value_uint64(counter, "enabled_ns") && !value_uint64(counter, "running_ns");
}

/* What could not be split between tasks has no enabled time, and is shown as it was counted. */
static void add_amount(struct table *table, json_object *described, json_object *counter,
		       double factor)
{
	bool is_scaled = counter_is_estimate(counter) && value_uint64(counter, "enabled_ns");
	double count = is_scaled ? (double)counter_count(counter) : value_double(counter, "count");

	if (never_ran(counter))
		table_add(table, "?");
	else
		table_add(table, "%s%s", is_scaled ? "~" : "",
			  amount(described, count * factor).text);
}

static struct formatted format_ratio(const struct counter_ratio *ratio)
{
	struct formatted result = { "-" };

	if (ratio->is_known)
		snprintf(result.text, sizeof(result.text), "%s%.2f%s",
			 ratio->is_estimate ? "~" : "", ratio->value * (ratio->is_ipc ? 1 : 100),
			 ratio->is_ipc ? "" : "%");
	return result;
}

static void add_row(struct table *table, const char *name, json_object *all, json_object *counters,
		    double factor)
{
	struct counter_ratio ratio;

	table_add(table, "%s", name);
	MEMBERS_EACH(entry, all) {
		const char *counter = MEMBER_NAME(entry);

		add_amount(table, MEMBER_VALUE(entry), value_member(counters, counter), factor);
		if (counter_find_ratio(all, counter, &ratio))
			table_add(table, "%s",
				  counter_find_ratio(counters, counter, &ratio)
					  ? format_ratio(&ratio).text
					  : "-");
	}
}

/* On a narrow screen the later counters go first, and the ratios last. */
static void print_table(FILE *out, const char *title, json_object *summary, bool with_total,
			double factor, size_t groups_shown, size_t width)
{
	json_object *all = value_at(summary, "counters"), *groups = summary_sort_groups(summary);
	struct column columns[2 * COUNTERS_SHOWN + 2] = { { .title = title } }, *next = columns + 1;
	CLEANUP(table_clear) struct table table = { .columns = columns };
	OWNED *titles = must(json_object_new_array());
	struct counter_ratio ratio;

	if (value_count_members(all) > COUNTERS_SHOWN)
		return;
	MEMBERS_EACH(entry, all) {
		CLEANUP(freep) char *name = NULL;
		FILE *stream = memstream_open(&name);
		unsigned position = next - columns;

		terminal_puts(stream, MEMBER_NAME(entry));
		fputs(with_total ? "/s" : "", stream);
		fclose(stream);

		json_object *kept = must(json_object_new_string(name));

		json_object_array_add(titles, kept);
		*next++ = (struct column){ json_object_get_string(kept), true,
					   position > 1 ? 2 * COUNTERS_SHOWN + position : 0 };
		if (counter_find_ratio(all, MEMBER_NAME(entry), &ratio))
			*next++ =
				(struct column){ ratio.is_ipc ? "IPC" : "MISS RATE", true,
						 ratio.is_ipc ? 1
							      : 2 * COUNTERS_SHOWN + position - 1 };
	}
	if (with_total)
		add_row(&table, "(all)", all, all, factor);
	for (size_t i = 0; i < MIN(value_length(groups), groups_shown); i++) {
		json_object *group = value_item(groups, i);
		CLEANUP(freep) char *name = summary_group_name(group);

		add_row(&table, value_at(group, "key") ? name : "(not split)", all,
			value_at(group, "counters"), factor);
	}
	table_print(&table, out, width);
}

static void print_counter(FILE *out, json_object *counters, const char *name, double interval_ns)
{
	json_object *counter = value_member(counters, name);
	long double count = counter_count(counter);
	bool has_unit = value_member(counter, "unit") || value_member(counter, "scale");
	CLEANUP(freep) char *digits = xasprintf("%.0Lf", count);
	CLEANUP(freep)
	char *shown = xasprintf("%s%s", counter_is_estimate(counter) ? "~" : "",
				has_unit ? amount(counter, (double)count).text : digits);
	struct counter_ratio ratio;

	fprintf(out, "\n  %*s", (int)(16 - MIN(terminal_width(shown), 16)), "");
	terminal_puts(out, never_ran(counter) ? " ?" : shown);
	fputs("  ", out);
	terminal_puts(out, name);
	if (never_ran(counter)) {
		fputs("  not counted: it never had its turn on the PMU", out);
		return;
	}
	if (interval_ns > 0) {
		fputs("  (", out);
		terminal_puts(out, amount(counter, (double)count * 1e9 / interval_ns).text);
		fputs("/s)", out);
	}
	if (counter_find_ratio(counters, name, &ratio) && ratio.is_known)
		fprintf(out, "  %s %s", ratio.is_ipc ? "IPC" : "miss rate",
			format_ratio(&ratio).text);
	if (counter_is_estimate(counter) && value_uint64(counter, "enabled_ns"))
		fprintf(out, "  estimated from %.0f%% of the time",
			100 * value_double(counter, "running_ns") /
				value_double(counter, "enabled_ns"));
}

void counters_print(FILE *out, json_object *summary, size_t groups_shown, size_t width)
{
	json_object *counters = value_at(summary, "counters");
	size_t group_count = value_length(value_at(summary, "groups"));
	double interval_ns = value_double(summary, "interval_ns");
	CLEANUP(freep) char *lines = NULL;

	fprintf(out, "counted in %s", format_duration(interval_ns).text);
	MEMBERS_EACH(entry, counters)
		print_counter(out, counters, MEMBER_NAME(entry), interval_ns);
	if (!group_count)
		return;

	FILE *table = memstream_open(&lines);

	print_table(table, "GROUP", summary, false, 1, groups_shown, MAX(width, 2) - 2);
	fclose(table);
	for (char *next = lines, *line; (line = strsep(&next, "\n")) && *line;)
		fprintf(out, "\n  %s", line);
	if (group_count > groups_shown)
		fprintf(out, "\n  and %zu smaller groups, which --json shows",
			group_count - groups_shown);
}

void counters_print_rates(FILE *out, const char *sub, json_object *summary, size_t groups_shown,
			  size_t width)
{
	double interval_ns = value_double(summary, "interval_ns");

	print_table(out, sub, summary, true, interval_ns > 0 ? 1e9 / interval_ns : 0, groups_shown,
		    width);
}
