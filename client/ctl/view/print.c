#include "ctl/view/print.h"

#include "ctl/symbols/symbols.h"
#include "ctl/view/summary.h"

/* The subscriptions of the last hello. It gives those of a recipe their names, beside trace.N. */
static json_object *subscriptions;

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

static void print_task(FILE *out, json_object *task)
{
	json_object *pid = value_at(task, "pid"), *tid = value_at(task, "tid");

	print_value(out, value_at(task, "comm"));
	fputc('[', out);
	print_value(out, pid);
	if (tid && !json_object_equal(pid, tid)) {
		fputc('/', out);
		print_value(out, tid);
	}
	fputc(']', out);
}

/* Prints context on lines of its own below the event, and leaves out what is unknown. */
static void print_context(FILE *out, json_object *task, const char *label)
{
	static const char *const parts[] = { "process", "cgroup" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		bool started = false;

		MEMBERS_EACH(entry, value_at(task, parts[i])) {
			if (!MEMBER_VALUE(entry))
				continue;
			if (!started)
				fprintf(out, "\n    %s%s:", label, parts[i]);
			started = true;
			print_named(out, MEMBER_NAME(entry), MEMBER_VALUE(entry));
		}
	}
}

static void print_stack(FILE *out, json_object *event, const char *host)
{
	json_object *kernel = value_at(event, "stack.kernel"),
		    *user = value_at(event, "stack.user");

	for (size_t i = 0; i < value_length(kernel); i++) {
		fputs("\n        ", out);
		print_value(out, value_item(kernel, i));
		fputs(" (kernel)", out);
	}
	for (size_t i = 0; i < value_length(user); i++) {
		json_object *frame = value_item(user, i);
		const char *file = value_string(frame, "file");
		const char *name = symbols_name(event, host, i);

		fputs("\n        ", out);
		terminal_puts(out, name ? name : "?");
		if (file[0]) {
			fputs(" (", out);
			terminal_puts(out, file);
			fprintf(out, "+0x%" PRIx64 ")", value_uint64(frame, "offset"));
		}
	}
}

static void print_event(FILE *out, json_object *event, const char *host)
{
	static const char *const remarks[] = { "irq", "late", "weight", "truncated" };
	json_object *end = value_at(event, "end"), *subject = value_at(event, "subject");

	print_task(out, event);
	fprintf(out, " cpu%" PRIu64 " ", value_uint64(event, "cpu"));
	print_value(out, value_at(event, "event"));
	print_fields(out, value_at(event, "fields"), value_at(event, "text"));
	if (end) {
		fprintf(out, " -> %s ", format_duration(value_double(event, "duration_ns")).text);
		print_value(out, value_at(end, "event"));
		print_fields(out, value_at(end, "fields"), value_at(end, "text"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(remarks); i++) {
		json_object *remark = value_at(event, remarks[i]);

		if (!remark)
			continue;
		fprintf(out, " (%s", remarks[i]);
		if (!json_object_is_type(remark, json_type_boolean)) {
			fputc(' ', out);
			print_value(out, remark);
		}
		fputc(')', out);
	}
	print_context(out, event, "");
	if (subject) {
		fputs("\n    subject: ", out);
		print_task(out, subject);
		print_context(out, subject, "subject's ");
	}
	print_stack(out, event, host);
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

/* Writes the time, the host if the record names it, and the subscription. */
static void print_head(FILE *out, const struct tpd_record *record, json_object *tree)
{
	uint64_t ns;

	if (clock_parse_rfc3339(value_string(tree, "time"), &ns))
		fprintf(out, "%s ", format_time(ns).text);
	if (record->type != TPD_HELLO && value_at(tree, "host")) {
		print_value(out, value_at(tree, "host"));
		fputc(' ', out);
	}
	if (record->sub[0]) {
		json_object *name = value_at(value_member(subscriptions, record->sub), "name");

		print_value(out, name ? name : value_at(tree, "sub"));
		fputc(' ', out);
	}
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
}

void print_record(FILE *out, const struct tpd_record *record)
{
	OWNED *tree = json_tokener_parse(record->json);

	print_head(out, record, tree);
	if (record->type == TPD_EVENT) {
		print_event(out, tree, record->host);
	} else if (record->type == TPD_SUMMARY) {
		summary_print(out, tree, terminal_size().columns);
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
