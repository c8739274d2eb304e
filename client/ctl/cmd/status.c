#include "ctl/base/args.h"
#include "ctl/net/request.h"
#include "ctl/view/format.h"
#include "ctl/view/print.h"
#include "ctl/view/table.h"

static const struct column columns[] = {
	{ .title = "SUBSCRIPTION" },
	{ .title = "STATE" },
	{ "KIND", .drop_order = 3 },
	{ "PUBLISHED", .right = true },
	{ "LOST", .right = true },
	{ "READERS", .right = true, .drop_order = 2 },
	{ "BUFFER", .right = true, .drop_order = 5 },
	{ "BACKLOG", .right = true, .drop_order = 4 },
	{ "EVENTS", .drop_order = 1 },
	{ 0 },
};

static void add_row(struct table *table, const char *name, json_object *sub)
{
	json_object *events = value_at(sub, "events");
	const char *first =
		value_length(events) ? json_object_get_string(value_item(events, 0)) : "";

	table_add(table, "%s", name);
	table_add(table, "%s", value_string(sub, "state"));
	table_add(table, "%s", value_string(sub, "kind"));
	table_add(table, "%" PRIu64, value_uint64(sub, "published"));
	table_add(table, "%" PRIu64, value_total(value_at(sub, "lost")));
	table_add(table, "%" PRIu64, value_uint64(sub, "readers"));
	table_add(table, "%s", format_bytes(value_double(sub, "buffer_bytes")).text);
	table_add(table, "%s", format_bytes(value_double(sub, "backlog_bytes")).text);
	if (value_length(events) > 1)
		table_add(table, "%s +%zu", first, value_length(events) - 1);
	else
		table_add(table, "%s", first);
}

static const char *remedy(const char *reason)
{
	static const char *const remedies[][2] = {
		{ "ring_full", "raise 'buffer', or narrow the filter" },
		{ "slow_reader", "a reader fell behind; raise 'backlog'" },
		{ "rate_limit", "past 'max_rate'" },
		{ "expired", "a reader came back too late; raise 'backlog'" },
		{ "undecodable", "see the daemon's log" },
		{ "no_memory", "free some memory, or lower 'max_memory'" },
		{ "feedback", "a reader causes these events itself; filter them out" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(remedies); i++)
		if (strcmp(remedies[i][0], reason) == 0)
			return remedies[i][1];
	return "see tracepointd-protocol(7)";
}

static void print_remarks(FILE *out, const char *name, json_object *sub)
{
	MEMBERS_EACH(entry, value_at(sub, "lost")) {
		uint64_t count = json_object_get_uint64(MEMBER_VALUE(entry));

		if (count)
			fprintf(out, "%s: %" PRIu64 " lost to %s (%s)\n", name, count,
				MEMBER_NAME(entry), remedy(MEMBER_NAME(entry)));
	}
	if (value_uint64(sub, "discarded"))
		fprintf(out, "%s: %" PRIu64 " discarded by 'keep'\n", name,
			value_uint64(sub, "discarded"));
	if (value_uint64(sub, "late"))
		fprintf(out, "%s: %" PRIu64 " late\n", name, value_uint64(sub, "late"));
	if (value_at(sub, "recorder"))
		fprintf(out,
			"%s: recorder holds %" PRIu64 " events in %s; captures: %" PRIu64
			", triggers ignored in a cool-down: %" PRIu64 "\n",
			name, value_uint64(sub, "recorder.held"),
			format_bytes(value_double(sub, "recorder.held_bytes")).text,
			value_uint64(sub, "recorder.captures"),
			value_uint64(sub, "recorder.ignored"));
	if (value_at(sub, "pairs")) {
		fprintf(out, "%s: pairs", name);
		print_fields(out, value_at(sub, "pairs"), NULL);
		fputc('\n', out);
	}
}

static void print_degraded(json_object *degraded)
{
	json_object *errors = value_at(degraded, "errors");

	puts("\nDEGRADED: the config has errors, and is not running as written. Mend it, then "
	     "reload.");
	for (size_t i = 0; i < value_length(errors); i++) {
		fputs("  ", stdout);
		terminal_puts(stdout, json_object_get_string(value_item(errors, i)) ?: "");
		putchar('\n');
	}
}

static void print(json_object *status)
{
	CLEANUP(table_clear) struct table table = { .columns = columns };
	CLEANUP(freep) char *remarks = NULL;
	FILE *out = memstream_open(&remarks);

	fputs("tracepointd ", stdout);
	print_value(stdout, value_at(status, "version"));
	printf(", pid %" PRIu64 ", up %s\n", value_uint64(status, "pid"),
	       format_duration(value_double(status, "uptime_ns")).text);
	printf("CPUs: %" PRIu64 ", clients: %" PRIu64 ", reloads: %" PRIu64
	       ", failed reloads: %" PRIu64 "\n",
	       value_uint64(status, "cpus"), value_uint64(status, "clients"),
	       value_uint64(status, "reloads"), value_uint64(status, "failed_reloads"));
	if (value_at(status, "memory"))
		printf("Memory: %s of a budget of %s\n",
		       format_bytes(value_double(status, "memory.used_bytes")).text,
		       format_bytes(value_double(status, "memory.budget_bytes")).text);
	if (value_at(status, "degraded"))
		print_degraded(value_at(status, "degraded"));
	putchar('\n');
	MEMBERS_EACH(entry, value_at(status, "subscriptions")) {
		add_row(&table, MEMBER_NAME(entry), MEMBER_VALUE(entry));
		print_remarks(out, MEMBER_NAME(entry), MEMBER_VALUE(entry));
	}
	fclose(out);
	table_print(&table, stdout, terminal_size().columns);
	if (table.count == 0)
		puts("No subscriptions.");
	if (remarks[0])
		printf("\n%s", remarks);
}

static int run(struct ctl *ctl)
{
	args_parse(ctl, &(struct syntax){ 0 });
	return request_run(ctl, "status", NULL, print);
}

const struct command command_status = { "status", "",
					"Show what each subscription has published and lost", NULL,
					run };
