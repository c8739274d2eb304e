#include "ctl/view/top.h"

#include "ctl/view/counters.h"
#include "ctl/view/summary.h"
#include "ctl/view/table.h"

#define GROUPS_MAX 200
#define BAR_COLUMNS 20
/* A table of counters takes a blank line, its heading and its total, besides its groups. */
#define COUNTER_TABLE_LINES 3

struct row {
	const char *sub;
	json_object *item, *summary; /* a subscription's status, or a group and its summary */
	double rate, lost_rate;
	/* A summary whose first interval has not ended, that is a trace, or that has counters. */
	bool unknown;
};

struct rows {
	struct row *items;
	size_t count;
};

static int busier_first(const void *a, const void *b)
{
	const struct row *left = a, *right = b;
	double difference = right->rate + right->lost_rate - left->rate - left->lost_rate;

	return difference < 0 ? -1 : difference > 0 ? 1 : strcmp(left->sub, right->sub);
}

static double per_second(double count, double ns)
{
	return ns > 0 && count > 0 ? count * 1e9 / ns : 0;
}

/* The rate of a number in a summary or in one of its groups, scaled up if the events are sampled.
 */
static double summary_rate(json_object *summary, json_object *owner, const char *member)
{
	double ns = value_double(summary, "interval_ns");

	return ns > 0 ? value_double(owner, member) * (double)summary_weight(summary) * 1e9 / ns
		      : 0;
}

static struct row subscription_row(const struct top_view *view, const char *sub, json_object *now)
{
	json_object *before = value_member(value_at(view->previous, "subscriptions"), sub);
	json_object *summary = value_member(view->summaries, sub);
	struct row row = { .sub = sub, .item = now };

	if (strcmp(value_string(now, "kind"), "summary") == 0) {
		row.unknown = !summary || value_at(summary, "counters");
		row.rate = row.unknown ? 0 : summary_rate(summary, summary, "count");
		row.lost_rate = summary_rate(summary, summary, "lost");
	} else if (before) {
		double ns = (value_double(view->status, "uptime_ns") -
			     value_double(view->previous, "uptime_ns")) /
			    (double)summary_weight(now);

		row.rate = per_second(
			value_double(now, "published") - value_double(before, "published"), ns);
		row.lost_rate = per_second((double)value_total(value_at(now, "lost")) -
						   (double)value_total(value_at(before, "lost")),
					   ns);
	}
	return row;
}

static void print_subscriptions(FILE *out, const struct rows *rows, size_t shown, size_t width)
{
	static const struct column columns[] = {
		{ .title = "SUBSCRIPTION" },
		{ "STATE", .drop_order = 2 },
		{ "KIND", .drop_order = 5 },
		{ "EVENTS/s", .right = true },
		{ "LOST/s", .right = true },
		{ "PUBLISHED", .right = true, .drop_order = 3 },
		{ "LOST", .right = true, .drop_order = 1 },
		{ "READERS", .right = true, .drop_order = 4 },
		{ "BACKLOG", .right = true, .drop_order = 6 },
		{ 0 },
	};
	CLEANUP(table_clear) struct table table = { .columns = columns };

	for (size_t i = 0; i < shown; i++) {
		const struct row *row = &rows->items[i];

		table_add(&table, "%s", row->sub);
		table_add(&table, "%s", value_string(row->item, "state"));
		table_add(&table, "%s", value_string(row->item, "kind"));
		table_add(&table, "%s", row->unknown ? "-" : format_count(row->rate).text);
		table_add(&table, "%s", row->unknown ? "-" : format_count(row->lost_rate).text);
		table_add(&table, "%s", format_count(value_double(row->item, "published")).text);
		table_add(&table, "%s",
			  format_count(value_total(value_at(row->item, "lost"))).text);
		table_add(&table, "%" PRIu64, value_uint64(row->item, "readers"));
		table_add(&table, "%s",
			  format_bytes(value_double(row->item, "backlog_bytes")).text);
	}
	table_print(&table, out, width);
	if (shown < rows->count)
		fprintf(out, "and %zu more\n", rows->count - shown);
}

static void add_quantile(struct table *table, const struct row *row, const char *path)
{
	struct formatted amount =
		summary_amount(row->summary, "histogram", value_double(row->item, path));

	table_add(table, "%s", value_at(row->item, path) ? amount.text : "");
}

static void print_groups(FILE *out, const struct rows *rows, size_t shown, size_t width)
{
	static const struct column columns[] = {
		{ "SUMMARY", .drop_order = 1 },
		{ .title = "BUSIEST GROUPS" },
		{ "EVENTS/s", .right = true },
		{ "SUM/s", .right = true, .drop_order = 4 },
		{ "P50", .right = true, .drop_order = 3 },
		{ "P99", .right = true, .drop_order = 2 },
		{ "", .drop_order = 5 },
		{ 0 },
	};
	CLEANUP(table_clear) struct table table = { .columns = columns };

	for (size_t i = 0; i < shown; i++) {
		const struct row *row = &rows->items[i];
		CLEANUP(freep) char *name = summary_group_name(row->item);
		double sum_rate = summary_rate(row->summary, row->item, "sum");

		table_add(&table, "%s", row->sub);
		table_add(&table, "%s", name);
		table_add(&table, "%s", format_count(row->rate).text);
		table_add(&table, "%s",
			  value_at(row->item, "sum")
				  ? summary_amount(row->summary, "sum", sum_rate).text
				  : "");
		add_quantile(&table, row, "histogram.p50");
		add_quantile(&table, row, "histogram.p99");
		table_add(&table, "%s",
			  format_bar(row->rate / rows->items[0].rate, BAR_COLUMNS).text);
	}
	if (shown > 0)
		fputc('\n', out);
	table_print(&table, out, width);
}

static void gather_groups(struct rows *rows, const char *sub, json_object *summary)
{
	json_object *groups = value_at(summary, "counters") ? NULL : summary_sort_groups(summary);

	for (size_t i = 0; i < MIN(value_length(groups), GROUPS_MAX); i++) {
		json_object *group = value_item(groups, i);
		double rate = summary_rate(summary, group, "count");

		if (rate > 0)
			rows->items[rows->count++] =
				(struct row){ sub, group, summary, .rate = rate };
	}
}

/* Prints the tables of counters that fit in that many lines, and returns how many they take. */
static size_t print_counters(FILE *out, const struct top_view *view, const struct rows *subs,
			     size_t lines, size_t width)
{
	size_t left = 0, used = 0;

	for (size_t i = 0; i < subs->count; i++)
		left += !!value_at(value_member(view->summaries, subs->items[i].sub), "counters");
	for (size_t i = 0; i < subs->count && used + COUNTER_TABLE_LINES <= lines; i++) {
		json_object *summary = value_member(view->summaries, subs->items[i].sub);

		if (!value_at(summary, "counters"))
			continue;

		size_t share = (lines - used) / MAX(left, 1);
		size_t shown = MIN(value_length(value_at(summary, "groups")),
				   share - MIN(share, COUNTER_TABLE_LINES));

		fputc('\n', out);
		counters_print_rates(out, subs->items[i].sub, summary, shown, width);
		used += COUNTER_TABLE_LINES + shown;
		left--;
	}
	return used;
}

static void print_heading(FILE *out, json_object *status, const struct rows *subs)
{
	double rate = 0, lost_rate = 0;

	for (size_t i = 0; i < subs->count; i++) {
		rate += subs->items[i].rate;
		lost_rate += subs->items[i].lost_rate;
	}
	fprintf(out, "tracepointd: %s events/s, %s lost/s\n", format_count(rate).text,
		format_count(lost_rate).text);
	fprintf(out, "up %s, CPUs %" PRIu64 ", clients %" PRIu64 "%s\n\n",
		format_duration(value_double(status, "uptime_ns")).text,
		value_uint64(status, "cpus"), value_uint64(status, "clients"),
		value_at(status, "degraded") ? ", CONFIG DEGRADED: see status" : "");
}

void top_view_print(FILE *out, const struct top_view *view, struct terminal_size size)
{
	size_t most = value_count_members(value_at(view->status, "subscriptions")) + 1;
	struct rows subs = { .items = must(calloc(most, sizeof(struct row))) };
	struct rows groups = { .items = must(calloc(most * GROUPS_MAX, sizeof(struct row))) };

	MEMBERS_EACH(entry, value_at(view->status, "subscriptions")) {
		const char *sub = MEMBER_NAME(entry);

		subs.items[subs.count++] = subscription_row(view, sub, MEMBER_VALUE(entry));
		gather_groups(&groups, sub, value_member(view->summaries, sub));
	}
	qsort(subs.items, subs.count, sizeof(struct row), busier_first);
	qsort(groups.items, groups.count, sizeof(struct row), busier_first);

	/*
	 * Headings, blank lines and "and N more" take seven lines. Groups get up to half the rest.
	 */
	size_t room = MAX(size.rows, 8) - 7;
	CLEANUP(freep) char *counters = NULL;
	FILE *tables = memstream_open(&counters);

	/* Counters get what the others leave, and at least half. */
	room -= print_counters(tables, view, &subs, room - MIN(subs.count + groups.count, room / 2),
			       size.columns);
	fclose(tables);

	size_t subs_shown = MIN(subs.count, room - MIN(groups.count, room / 2));

	print_heading(out, view->status, &subs);
	print_subscriptions(out, &subs, subs_shown, size.columns);
	print_groups(out, &groups, MIN(groups.count, room - subs_shown), size.columns);
	fputs(counters, out);
	if (subs.count == 0)
		fputs("No subscriptions.\n", out);
	free(subs.items);
	free(groups.items);
}
