#include "ctl/view/print.h"

#include "ctl/view/event.h"
#include "ctl/view/summary.h"

/* The subscriptions of the last hello. It gives those of a recipe their names, beside trace.N. */
static json_object *subscriptions;

static struct print_style style;

void print_set_style(struct print_style chosen)
{
	style = chosen;
}

/* json-c would allocate a buffer for each number, and most values are numbers. */
static void print_integer(FILE *out, json_object *value)
{
	if (json_object_get_int64(value) < 0)
		fprintf(out, "%" PRId64, json_object_get_int64(value));
	else
		fprintf(out, "%" PRIu64, json_object_get_uint64(value));
}

void print_value(FILE *out, json_object *value)
{
	if (json_object_is_type(value, json_type_string))
		terminal_write_word(out, json_object_get_string(value),
				    json_object_get_string_len(value));
	else if (json_object_is_type(value, json_type_int))
		print_integer(out, value);
	else
		terminal_puts(out, value ? value_json(value) : "?");
}

static void print_named(FILE *out, const char *name, json_object *value)
{
	fputc(' ', out);
	terminal_puts(out, name);
	fputc('=', out);
	print_value(out, value);
}

void print_fields(FILE *out, json_object *fields, json_object *text)
{
	MEMBERS_EACH(entry, fields) {
		json_object *readable = value_member(text, MEMBER_NAME(entry));
		bool blank = !readable || !json_object_get_string(readable)[0];

		print_named(out, MEMBER_NAME(entry), blank ? MEMBER_VALUE(entry) : readable);
	}
}

void print_reload(FILE *out, json_object *reload)
{
	static const char *const kinds[] = { "added", "changed", "removed" };
	const char *separator = ": ";

	if (value_at(reload, "error")) {
		fputs("reload failed: ", out);
		terminal_puts(out, value_string(reload, "error"));
		return;
	}
	fputs("reloaded", out);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		json_object *names = value_at(reload, kinds[i]);

		for (size_t n = 0; n < value_length(names); n++, separator = "; ") {
			fprintf(out, "%s%s ", n ? "," : separator, n ? "" : kinds[i]);
			print_value(out, value_item(names, n));
		}
	}
	if (separator[0] == ':')
		fputs(": nothing changed", out);
}

static void print_hello(FILE *out, json_object *hello)
{
	const char *separator = "; following ";

	fputs("-- tracepointd ", out);
	print_value(out, value_at(hello, "version"));
	fputs(" on ", out);
	print_value(out, value_at(hello, "host"));
	json_object_put(subscriptions);
	subscriptions = json_object_get(value_at(hello, "subscriptions"));
	MEMBERS_EACH(entry, subscriptions) {
		const char *name = value_string(MEMBER_VALUE(entry), "name");

		fputs(separator, out);
		terminal_puts(out, name[0] ? name : MEMBER_NAME(entry));
		separator = ", ";
	}
}

/* The daemon writes 2026-12-25T04:00:00.123456789Z, and the next record mostly has that second. */
static void put_time(struct line *line, struct json_span time)
{
	enum {
		SECOND = sizeof("\"2026-12-25T04:00:00.") - 1,
		MICROS = 6,
		USUAL = SECOND + 11
	};
	static char second[SECOND];
	static struct formatted local;
	static size_t length;
	bool is_usual = span_length(time) == USUAL && time.end[-2] == 'Z';
	char text[64];
	uint64_t ns;

	if (is_usual && memcmp(second, time.start, SECOND) == 0) {
		line_append(line, local.text, length - MICROS);
		line_escape(line, time.start + SECOND, MICROS);
	} else if (time.start && scan_string(time, text, sizeof(text)) > 0 &&
		   clock_parse_rfc3339(text, &ns)) {
		local = format_time(ns);
		length = strlen(local.text);
		second[0] = '\0';
		if (is_usual)
			memcpy(second, time.start, SECOND);
		line_append(line, local.text, length);
	} else {
		return;
	}
	line_puts(line, " ");
}

/* Appends the time, the host if the record names it, and the subscription. */
static void put_head(struct line *line, const struct event *members)
{
	const struct tpd_record *record = members->record;
	bool is_trace = strncmp(record->sub, "trace.", strlen("trace.")) == 0;
	const char *name =
		is_trace ? value_string(value_member(subscriptions, record->sub), "name") : "";

	put_time(line, members->time);
	if (record->type != TPD_HELLO && !span_is_empty(members->host)) {
		line_value(line, members->host);
		line_puts(line, " ");
	}
	/* The number of a trace that has no name tells nothing. */
	if (!record->sub[0] ||
	    (is_trace && !name[0] && record->type == TPD_EVENT && !style.is_verbose))
		return;
	if (name[0])
		line_escape(line, name, strlen(name));
	else
		line_value(line, members->sub);
	line_puts(line, " ");
}

/* Prints whichever of `from` and `until` a record has. */
static void print_span(FILE *out, json_object *record)
{
	uint64_t from_ns, until_ns;
	bool has_from = clock_parse_rfc3339(value_string(record, "from"), &from_ns);

	if (has_from)
		fprintf(out, " from %s", format_time(from_ns).text);
	if (clock_parse_rfc3339(value_string(record, "until"), &until_ns))
		fprintf(out, " until %s",
			format_end_time(until_ns, has_from ? from_ns : until_ns).text);
}

static void print_capture(FILE *out, json_object *capture)
{
	json_object *trigger = value_at(capture, "trigger.sub");
	uint64_t from_ns, until_ns;

	fputs(trigger ? "capture, triggered by " : "capture", out);
	if (trigger)
		print_value(out, trigger);
	if (clock_parse_rfc3339(value_string(capture, "from"), &from_ns) &&
	    clock_parse_rfc3339(value_string(capture, "until"), &until_ns))
		fprintf(out, ": from %s until %s", format_time(from_ns).text,
			format_end_time(until_ns, from_ns).text);
	if (!json_object_get_boolean(value_at(capture, "complete")))
		fputs(" (INCOMPLETE)", out);
}

static void print_notice(FILE *out, const struct tpd_record *record, json_object *tree)
{
	static const char *const titles[] = {
		[TPD_GAP] = "GAP of unknown size",
		[TPD_MARK] = "mark",
		[TPD_BYE] = "the daemon is closing the stream",
	};

	fputs("-- ", out);
	if (record->type == TPD_LOST) {
		fprintf(out, "LOST %" PRIu64 ":", record->count);
	} else if (strcmp(value_string(tree, "type"), "capture") == 0) {
		print_capture(out, tree);
		return;
	} else if (record->type < ARRAY_SIZE(titles) && titles[record->type]) {
		fprintf(out, "%s:", titles[record->type]);
	} else {
		terminal_write(out, record->json, record->length);
		return;
	}
	for (const char *const *name = (const char *[]){ "reason", "cpu", "text", "uid", NULL };
	     *name; name++)
		if (value_at(tree, *name))
			print_named(out, *name, value_at(tree, *name));
	print_span(out, tree);
}

/* Asking for the terminal's width at each event would cost as much as printing it. */
static void update_columns(struct line *line, const struct tpd_record *record)
{
	static uint64_t second;

	if (!style.wraps)
		line->columns = 0;
	else if (!line->columns || record->mono_ns / NS_PER_S != second)
		line->columns = terminal_size().columns;
	second = record->mono_ns / NS_PER_S;
}

void print_record(FILE *out, const struct tpd_record *record)
{
	static struct line line;
	struct event event;

	event_read(record, &event);
	update_columns(&line, record);
	put_head(&line, &event);
	if (record->type == TPD_EVENT) {
		event_put(&line, &event, &(struct event_style){ style.is_verbose, style.asked });
		line_flush(&line, out);
		return;
	}

	OWNED *tree = json_tokener_parse(record->json);

	if (line.length)
		fwrite(line.data, 1, line.length, out);
	line.length = 0;
	if (record->type == TPD_SUMMARY) {
		summary_print(out, tree, record->host, terminal_size().columns);
	} else if (record->type == TPD_HELLO) {
		print_hello(out, tree);
	} else if (record->type == TPD_RELOAD) {
		fputs("-- ", out);
		print_reload(out, tree);
	} else {
		print_notice(out, record, tree);
	}
	fputc('\n', out);
}
