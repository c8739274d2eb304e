/*
 * The brief form leaves out what a person would skip: raw pointers, empty values, and whatever
 * repeats something that the line has already. It reads the JSON in place, since a tree for each
 * event would cost ten times as much as all the rest.
 */
#include "ctl/view/event.h"

#include <ctype.h>

#include "common/span.h"
#include "ctl/view/context.h"
#include "ctl/view/format.h"

/* Shorter numbers in hex are more likely to be text than pointers. */
#define POINTER_DIGITS_MIN 6

/* How to show the events whose names start with `prefix`. A list has quoted names, run together. */
struct layout {
	const char *prefix;
	bool is_nameless;    /* The leading fields say what happened. */
	const char *leading; /* These come first, as bare values. */
	const char *minor;   /* These are left out. */
	const char *minor_in_pair;
};

static const struct layout layouts[] = {
	{ "watch:", .is_nameless = true, .leading = "\"op\"\"path\"\"new_path\"" },
	{ "tcp-open", .is_nameless = true, .leading = "\"direction\"", .minor = "\"session\"" },
	{ "tcp-close", .is_nameless = true, .leading = "\"reason\"", .minor = "\"session\"",
	  .minor_in_pair = "\"has_owner\"" },
	{ "sock:inet_sock_set_state", .leading = "\"newstate\"", .minor_in_pair = "\"oldstate\"" },
	{ "signal:", .leading = "\"sig\"", .minor = "\"errno\"\"group\"\"sa_flags\"" },
	{ "sched:sched_process_exec", .leading = "\"filename\"", .minor = "\"old_pid\"" },
	{ "sched:sched_process_exit", .minor = "\"prio\"\"group_dead\"" },
	{ "oom:mark_victim", .minor = "\"total_vm\"\"pgtables\"\"uid\"\"oom_score_adj\"" },
	{ .prefix = "" },
};

/* In events whose names start like these, the field `mode` holds a file's permissions. */
static const char *const permission_events[] = {
	"syscalls:sys_enter_open",  "syscalls:sys_enter_mq_open", "syscalls:sys_enter_creat",
	"syscalls:sys_enter_chmod", "syscalls:sys_enter_fchmod",  "syscalls:sys_enter_mkdir",
	"syscalls:sys_enter_mknod",
};

/* An event, or the end of a pair. */
struct part {
	struct json_span name;
	const struct layout *layout;
	struct members fields, text;
};

struct view {
	struct line *line;
	const struct event *event;
	const struct event_style *style;
	struct part start, end;
	struct members process, subject;
};

void event_read(const struct tpd_record *record, struct event *ret)
{
	*ret = (struct event){ .record = record };
	for (struct scan scan = scan_open(record->json); scan_next(&scan);) {
#define READ(member, literal)                                                                      \
	if (SPAN_IS(scan.name, "\"" literal "\"")) {                                               \
		ret->member = scan.value;                                                          \
		continue;                                                                          \
	}
		READ(time, "time");
		READ(sub, "sub");
		READ(name, "event");
		READ(cpu, "cpu");
		READ(pid, "pid");
		READ(tid, "tid");
		READ(comm, "comm");
		READ(fields, "fields");
		READ(text, "text");
		READ(host, "host");
		READ(duration_ns, "duration_ns");
		READ(end, "end");
		READ(irq, "irq");
		READ(late, "late");
		READ(weight, "weight");
		READ(truncated, "truncated");
		READ(process, "process");
		READ(cgroup, "cgroup");
		READ(subject, "subject");
		READ(stack, "stack");
#undef READ
	}
}

static inline bool string_starts_with(struct json_span string, const char *prefix)
{
	const char *at = string.start;

	if (!at || *at++ != '"')
		return false;
	while (*prefix && *prefix == *at)
		prefix++, at++;
	return !*prefix;
}

static void part_read(struct part *part, struct json_span name, struct json_span fields,
		      struct json_span text)
{
	part->name = name;
	part->layout = layouts;
	while (*part->layout->prefix && !string_starts_with(name, part->layout->prefix))
		part->layout++;
	members_read(&part->fields, fields);
	members_read(&part->text, text);
}

static bool is_listed(const char *list, struct json_span name)
{
	return list && memmem(list, strlen(list), name.start, span_length(name));
}

/* "str(filename) as path" asks for path, and not for the pointer that leads to it. */
static bool was_asked_for(const struct view *view, struct json_span name)
{
	const char *asked = view->style->asked;
	size_t length = span_length(name) - 2;

	for (const char *at = asked; at && *at; at++)
		if ((at == asked || !is_word_character(at[-1])) &&
		    strncmp(at, name.start + 1, length) == 0 && !is_word_character(at[length]) &&
		    !starts_with(at + length, ") as "))
			return true;
	return false;
}

static bool is_pointer(struct json_span value)
{
	if (!string_starts_with(value, "0x"))
		return false;

	size_t digits = strspn(value.start + 3, "0123456789abcdef");

	return value.start + 4 + digits == value.end &&
	       (digits >= POINTER_DIGITS_MIN || SPAN_IS(value, "\"0x0\""));
}

/* Returns a field's text if it has one, and otherwise its value. */
static struct json_span readable(struct part *part, const struct member *field)
{
	struct json_span text = members_find(&part->text, field->name, false);

	return span_is_empty(text) ? field->value : text;
}

/* Leaves out a tracepoint's system, the kind of a probe, and the file of a uprobe. */
static void put_name(struct line *line, struct json_span name)
{
	size_t length = span_length(name);
	const char *colon = length ? memchr(name.start, ':', length) : NULL;

	if (colon && (string_starts_with(name, "uprobe:") || string_starts_with(name, "usdt:") ||
		      string_starts_with(name, "uretprobe:")))
		colon = memchr(colon + 1, ':', name.end - colon - 1);
	line_space(line);
	/* In cycles:u and mem:0x1000:w, the first word is what matters. */
	if (!colon || *name.start != '"' || name.end - colon <= 4 ||
	    string_starts_with(name, "mem:") || memchr(name.start, '\\', colon - name.start))
		line_value(line, name);
	else
		line_string_from(line, name, colon - name.start);
}

static void put_leading(struct view *view, struct part *part)
{
	if (!part->layout->leading)
		return;
	MEMBERS_FOR(field, &part->fields) {
		if (!is_listed(part->layout->leading, field->name) || span_is_empty(field->value))
			continue;
		field->is_taken = true;
		line_space(view->line);
		line_value(view->line, readable(part, field));
	}
}

/* Takes a field of a connection from both parts. The end knows more, such as the local port. */
static struct json_span take_from_both(struct view *view, struct json_span name)
{
	struct json_span first = members_find(&view->start.fields, name, true);

	return span_equal(view->start.name, view->end.name) &&
			       members_find(&view->end.fields, name, false).start
		       ? members_find(&view->end.fields, name, true)
		       : first;
}

/* For IPv4, the kernel gives the IPv6 address in its mapped form, or as zeros. */
static void put_endpoint(struct line *line, struct json_span v4, struct json_span v6,
			 struct json_span port, bool is_ipv6)
{
	is_ipv6 = !span_is_empty(v6) &&
		  (span_is_empty(v4) || (is_ipv6 && !string_starts_with(v6, "::ffff:")));
	line_space(line);
	line_puts(line, is_ipv6 ? "[" : "");
	line_value(line, is_ipv6 ? v6 : v4);
	line_puts(line, is_ipv6 ? "]:" : ":");
	line_value(line, port);
}

/* Shows a socket's addresses and ports as "LOCAL <> PEER". */
static void put_connection(struct view *view)
{
	struct members *fields = &view->start.fields;

	if (!members_get(fields, "sport").start ||
	    !(members_get(fields, "saddr").start || members_get(fields, "saddr_v6").start))
		return;

	/* Some tracepoints have socket addresses, which hold the ports already. */
	struct json_span saddr = members_get(fields, "saddr");

	if (!span_is_empty(saddr) &&
	    (*saddr.start == '[' || memchr(saddr.start, ':', span_length(saddr))))
		return;

#define TAKE_FIELD(name) take_from_both(view, SPAN_OF("\"" name "\""))
	struct json_span family = TAKE_FIELD("family"), saddr_v6 = TAKE_FIELD("saddr_v6");
	bool is_ipv6 =
		family.start ? SPAN_IS(family, "10") : !span_equal(saddr_v6, SPAN_OF("\"::\""));

	if (span_equal(members_get(fields, "protocol"), SPAN_OF("6")))
		TAKE_FIELD("protocol");
	put_endpoint(view->line, TAKE_FIELD("saddr"), saddr_v6, TAKE_FIELD("sport"), is_ipv6);
	if (!members_get(fields, "dport").start ||
	    !(members_get(fields, "daddr").start || members_get(fields, "daddr_v6").start))
		return;
	line_puts(view->line, " <>");
	put_endpoint(view->line, TAKE_FIELD("daddr"), TAKE_FIELD("daddr_v6"), TAKE_FIELD("dport"),
		     is_ipv6);
#undef TAKE_FIELD
}

/* Whether the line has that value already, under the same name. */
static bool is_repeated(struct view *view, const struct part *part, const struct member *field)
{
	const struct event *event = view->event;
	struct json_span subject = members_find(&view->subject, field->name, false);

	if (part == &view->end &&
	    span_equal(field->value, members_find(&view->start.fields, field->name, false)))
		return true;
	if (!SPAN_IS(field->name, "\"pid\"") && !SPAN_IS(field->name, "\"comm\""))
		return false;
	if (subject.start)
		return span_equal(field->value, subject);
	/* Anywhere else, such as in a signal that a task sends to itself, it says something. */
	return !event->irq.start && string_starts_with(part->name, "sched:sched_process_ex") &&
	       (span_equal(field->value, event->tid) || span_equal(field->value, event->comm));
}

static bool is_minor(struct view *view, const struct part *part, const struct member *field)
{
	return is_listed(part->layout->minor, field->name) ||
	       (view->end.name.start && is_listed(part->layout->minor_in_pair, field->name)) ||
	       is_repeated(view, part, field);
}

static bool has_permissions(const struct part *part)
{
	for (size_t i = 0; i < ARRAY_SIZE(permission_events); i++)
		if (string_starts_with(part->name, permission_events[i]))
			return true;
	return false;
}

static void put_field(struct line *line, const struct part *part, struct json_span name,
		      struct json_span value)
{
	char octal[sizeof("mode=0") + 22];
	uint64_t mode;

	if (!SPAN_IS(name, "\"mode\"") || !has_permissions(part) ||
	    scan_uint64(value, &mode) != 0) {
		context_put_member(line, name, value);
		return;
	}
	snprintf(octal, sizeof(octal), "mode=%#llo", (unsigned long long)mode);
	line_space(line);
	line_puts(line, octal);
}

static void put_fields(struct view *view, struct part *part)
{
	bool has_only_pointers = part == &view->start && !view->end.name.start;

	MEMBERS_FOR(field, &part->fields) {
		struct json_span value = readable(part, field);

		if (!field->is_taken &&
		    (span_is_empty(value) || is_pointer(value) || is_minor(view, part, field)) &&
		    !was_asked_for(view, field->name))
			continue;
		has_only_pointers = false;
		if (!field->is_taken)
			put_field(view->line, part, field->name, value);
	}
	if (!has_only_pointers)
		return;
	MEMBERS_FOR(field, &part->fields)
		if (is_pointer(field->value))
			line_named(view->line, field->name, field->value);
}

static void put_duration(struct line *line, const char *before, struct json_span duration_ns)
{
	uint64_t ns = 0;

	if (duration_ns.start)
		scan_uint64(duration_ns, &ns);
	line_space(line);
	line_puts(line, before);
	line_puts(line, format_duration((double)ns).text);
}

static bool is_return(struct json_span name)
{
	return string_starts_with(name, "syscalls:sys_exit_") ||
	       string_starts_with(name, "kretprobe:") || string_starts_with(name, "uretprobe:");
}

static void put_end(struct view *view)
{
	line_space(view->line);
	line_puts(view->line, "->");
	if (!is_return(view->end.name) && !view->end.layout->is_nameless &&
	    !span_equal(view->end.name, view->start.name))
		put_name(view->line, view->end.name);
	put_leading(view, &view->end);
	put_fields(view, &view->end);
	put_duration(view->line, "in ", view->event->duration_ns);
}

static void put_remark(struct line *line, const char *name, struct json_span value)
{
	if (!value.start)
		return;
	line_space(line);
	line_puts(line, "(");
	line_puts(line, name);
	for (struct scan scan = scan_open(value.start); scan_next(&scan);) {
		line_puts(line, " ");
		line_value(line, scan.value);
	}
	if (isdigit((unsigned char)*value.start)) {
		line_puts(line, " ");
		line_value(line, value);
	}
	line_puts(line, ")");
}

static void put_remarks(struct line *line, const struct event *event)
{
	put_remark(line, "late", event->late);
	put_remark(line, "weight", event->weight);
	put_remark(line, "truncated", event->truncated);
}

static void put_subject(struct view *view)
{
	context_put_task(view->line, members_get(&view->subject, "comm"),
			 members_get(&view->subject, "pid"), SPAN_NONE);
}

/* A subject that is the event's own task has no context of its own to show. */
static void put_subject_context(struct view *view)
{
	struct json_span process = members_get(&view->subject, "process");
	struct json_span cgroup = members_get(&view->subject, "cgroup");
	size_t before = view->line->length;

	if (!view->event->irq.start && span_equal(process, view->event->process) &&
	    span_equal(members_get(&view->subject, "pid"), view->event->tid))
		return;
	line_puts(view->line, "\n    subject:");

	size_t after_label = view->line->length;

	members_read(&view->process, process);
	context_put_brief(view->line, &view->process, cgroup, SPAN_NONE);
	if (view->line->length == after_label)
		view->line->length = before;
}

/* An interrupt has nothing to do with the task that it interrupts. */
static void put_brief(struct view *view)
{
	const struct event *event = view->event;
	struct line *line = view->line;

	members_read(&view->process, event->irq.start ? SPAN_NONE : event->process);
	if (event->irq.start)
		line_puts(line, "(irq)");
	else
		context_put_task(line, event->comm, event->pid, event->tid);
	if (!view->start.layout->is_nameless)
		put_name(line, event->name);
	put_leading(view, &view->start);
	put_connection(view);
	if (view->subject.count) {
		line_space(line);
		line_puts(line, "subject=");
		put_subject(view);
	}
	put_fields(view, &view->start);
	if (view->end.name.start)
		put_end(view);
	if (view->process.count)
		context_put_exit(line, &view->process);
	put_remarks(line, event);
	if (!event->irq.start && (event->process.start || event->cgroup.start))
		context_put_brief(line, &view->process, event->cgroup,
				  members_get(&view->start.fields, "filename"));
	if (view->subject.count)
		put_subject_context(view);
}

static void put_whole_part(struct line *line, struct part *part)
{
	line_space(line);
	line_value(line, part->name);
	MEMBERS_FOR(field, &part->fields)
		line_named(line, field->name, readable(part, field));
}

static void put_verbose(struct view *view)
{
	const struct event *event = view->event;
	struct line *line = view->line;

	context_put_task(line, event->comm, event->pid, event->tid);
	line_puts(line, " cpu");
	line_value(line, event->cpu);
	put_whole_part(line, &view->start);
	if (view->end.name.start) {
		put_duration(line, "-> ", event->duration_ns);
		put_whole_part(line, &view->end);
	}
	put_remark(line, "irq", event->irq);
	put_remarks(line, event);
	context_put_all(line, "", event->process, event->cgroup);
	if (!view->subject.count)
		return;
	line_puts(line, "\n    subject: ");
	put_subject(view);
	context_put_all(line, "subject's ", members_get(&view->subject, "process"),
			members_get(&view->subject, "cgroup"));
}

void event_put(struct line *line, const struct event *event, const struct event_style *style)
{
	struct members end;
	struct view view; /* It is large, and only the start of each of its lists is used. */

	view.line = line;
	view.event = event;
	view.style = style;
	part_read(&view.start, event->name, event->fields, event->text);
	members_read(&end, event->end);
	part_read(&view.end, members_get(&end, "event"), members_get(&end, "fields"),
		  members_get(&end, "text"));
	members_read(&view.subject, event->subject);
	(style->is_verbose ? put_verbose : put_brief)(&view);
	if (event->stack.start)
		context_put_stack(line, event, style->is_verbose);
}
