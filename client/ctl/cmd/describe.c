#include "ctl/base/args.h"
#include "ctl/base/probe_name.h"
#include "ctl/net/request.h"
#include "ctl/view/print.h"
#include "ctl/view/table.h"

static void print_values(json_object *field, size_t width)
{
	json_object *values = value_at(field, "values");
	size_t column = 1;

	if (!values)
		return;
	fputs("\nValues of ", stdout);
	terminal_puts(stdout, value_string(field, "name"));
	fputs(":\n ", stdout);
	MEMBERS_EACH(entry, values) {
		CLEANUP(freep)
		char *word =
			xasprintf("%s=%s", MEMBER_NAME(entry), value_json(MEMBER_VALUE(entry)));

		if (column + 1 + terminal_width(word) > width && column > 2) {
			fputs("\n ", stdout);
			column = 1;
		}
		putchar(' ');
		terminal_puts(stdout, word);
		column += 1 + terminal_width(word);
	}
	putchar('\n');
}

static void print(json_object *schema)
{
	static const struct column columns[] = {
		{ .title = "FIELD" }, { .title = "TYPE" }, { "C TYPE", .drop_order = 1 }, { 0 }
	};
	CLEANUP(table_clear) struct table table = { .columns = columns };
	json_object *fields = value_at(schema, "fields");
	size_t width = terminal_size().columns;

	print_value(stdout, value_at(schema, "event"));
	puts(value_length(fields) ? "\n" : " has no fields");
	for (size_t i = 0; i < value_length(fields); i++) {
		table_add(&table, "%s", value_string(value_item(fields, i), "name"));
		table_add(&table, "%s", value_string(value_item(fields, i), "type"));
		table_add(&table, "%s", value_string(value_item(fields, i), "c_type"));
	}
	table_print(&table, stdout, width);
	for (size_t i = 0; i < value_length(fields); i++)
		print_values(value_item(fields, i), width);
	if (value_at(schema, "unit") || value_at(schema, "scale")) {
		printf("\nEach count is %g ", value_double(schema, "scale") ?: 1);
		terminal_puts(stdout, value_string(schema, "unit"));
		putchar('\n');
	}
	if (value_at(schema, "filter")) {
		fputs("\nThe kernel would run: ", stdout);
		terminal_puts(stdout, value_string(schema, "filter"));
		putchar('\n');
	}
}

static int run(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());
	const char *filter = NULL, *fetch = NULL;
	const struct arg options[] = { { "filter", .text = &filter },
				       { "fetch", .text = &fetch },
				       { 0 } };

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = 1 });

	CLEANUP(freep) char *event = probe_name_absolute(ctl->args[0]);

	value_set_string(params, "event", event);
	if (fetch)
		value_set_string(params, "fetch", fetch);
	if (filter)
		value_set_string(params, "filter", filter);
	return request_run(ctl, "describe", params, print);
}

const struct command command_describe = {
	"describe", "EVENT [--fetch ITEMS] [--filter FILTER]",
	"Show an event's fields and symbolic values",
	"  --fetch ITEMS    check these too, and show the fields that they add\n"
	"  --filter FILTER  check a filter too, and show what the kernel would run\n",
	run
};
