#include "ctl/view/context.h"

#include "ctl/symbols/symbols.h"
#include "ctl/view/format.h"

/* Container tools show this many digits of an id. */
#define CONTAINER_ID_DIGITS 12

void context_put_task(struct line *line, struct json_span comm, struct json_span pid,
		      struct json_span tid)
{
	line_value(line, comm);
	line_puts(line, "[");
	line_value(line, pid);
	if (!span_is_empty(tid) && !span_equal(pid, tid)) {
		line_puts(line, "/");
		line_value(line, tid);
	}
	line_puts(line, "]");
}

void context_put_member(struct line *line, struct json_span name, struct json_span value)
{
	uint64_t ns;

	if (span_length(name) > sizeof("\"_ns\"") && memcmp(name.end - 4, "_ns", 3) == 0 &&
	    scan_uint64(value, &ns) == 0) {
		line_space(line);
		line_escape(line, name.start + 1, span_length(name) - strlen("\"_ns\""));
		line_puts(line, "=");
		line_puts(line, format_duration((double)ns).text);
	} else {
		line_named(line, name, value);
	}
}

void context_put_exit(struct line *line, struct members *process)
{
	struct json_span status = members_take(process, "exit");
	struct members exit;
	uint64_t ns;

	if (span_is_empty(status))
		return;
	members_read(&exit, status);

	struct json_span signal = members_get(&exit, "signal");
	struct json_span runtime = members_take(process, "runtime_ns");

	line_space(line);
	line_puts(line, signal.start ? "-> killed by " : "-> exit ");
	line_value(line, signal.start ? signal : members_get(&exit, "code"));
	if (span_equal(members_get(&exit, "core"), SPAN_OF("true")))
		line_puts(line, " (core dumped)");
	if (runtime.start && scan_uint64(runtime, &ns) == 0) {
		line_puts(line, " after ");
		line_puts(line, format_duration((double)ns).text);
	}
}

/* Shows the member `name` in place of `other` if it is known, and otherwise `other`. */
static void put_either(struct line *line, struct members *members, struct json_span name,
		       struct json_span other)
{
	struct json_span value = members_find(members, name, true);
	struct json_span fallback = members_find(members, other, true);

	if (!span_is_empty(value))
		line_named(line, name, value);
	else if (!span_is_empty(fallback))
		line_named(line, other, fallback);
}

static void put_rest(struct line *line, struct members *members)
{
	MEMBERS_FOR(member, members)
		if (!member->is_taken && !span_is_empty(member->value))
			context_put_member(line, member->name, member->value);
}

static void put_cgroup(struct line *line, struct json_span object)
{
	struct members cgroup;

	members_read(&cgroup, object);

	struct json_span id = members_take(&cgroup, "container");
	struct json_span name = members_take(&cgroup, "container_name");

	if (!span_is_empty(name)) {
		line_named(line, SPAN_OF("\"container_name\""), name);
	} else if (span_length(id) > CONTAINER_ID_DIGITS + 2) {
		line_space(line);
		line_puts(line, "container=");
		line_escape(line, id.start + 1, CONTAINER_ID_DIGITS);
	} else if (!span_is_empty(id)) {
		line_named(line, SPAN_OF("\"container\""), id);
	}

	/* A container's unit only repeats its id. */
	struct json_span unit = members_take(&cgroup, "unit"), path = members_take(&cgroup, "path");

	if (span_is_empty(id) && !span_is_empty(unit))
		line_named(line, SPAN_OF("\"unit\""), unit);
	else if (span_is_empty(id) && !span_is_empty(path))
		line_named(line, SPAN_OF("\"cgroup\""), path);
	put_either(line, &cgroup, SPAN_OF("\"pod_name\""), SPAN_OF("\"pod\""));
	put_rest(line, &cgroup);
}

static void put_parents(struct line *line, struct members *process)
{
	struct json_span ancestors = members_take(process, "ancestors");
	struct json_span ppid = members_take(process, "ppid");
	struct json_span comm = members_take(process, "parent_comm");
	const char *before = "ancestors=";
	struct members ancestor;

	if (span_is_empty(ancestors) && !span_is_empty(ppid)) {
		line_space(line);
		line_puts(line, "parent=");
		context_put_task(line, comm, ppid, SPAN_NONE);
	}
	for (struct scan scan = scan_open(ancestors.start ?: ""); scan_next(&scan); before = "< ") {
		members_read(&ancestor, scan.value);
		line_space(line);
		line_puts(line, before);
		context_put_task(line, members_get(&ancestor, "comm"),
				 members_get(&ancestor, "pid"), SPAN_NONE);
	}
}

void context_put_brief(struct line *line, struct members *process, struct json_span cgroup,
		       struct json_span program)
{
	struct json_span cmdline = members_take(process, "cmdline");
	struct json_span exe = members_get(process, "exe");
	struct scan arguments = scan_open(cmdline.start ?: "");
	bool has_argument = scan_next(&arguments);

	members_take(process, "id");
	members_take(process, "parent_id");
	members_take(process, "gid");
	members_take(process, "session");
	if (span_equal(members_get(process, "uid"), members_get(process, "euid")))
		members_take(process, "euid");
	if (span_equal(exe, program) || (has_argument && span_equal(exe, arguments.value)))
		members_take(process, "exe");
	put_either(line, process, SPAN_OF("\"user\""), SPAN_OF("\"uid\""));
	put_either(line, process, SPAN_OF("\"login_user\""), SPAN_OF("\"login_uid\""));
	put_cgroup(line, cgroup);
	put_parents(line, process);
	put_rest(line, process);
	for (const char *before = "$ "; has_argument; has_argument = scan_next(&arguments)) {
		line_space(line);
		line_puts(line, before);
		line_value(line, arguments.value);
		before = "";
	}
}

static void put_part(struct line *line, const char *label, const char *name, struct json_span part)
{
	if (span_is_empty(part) || *part.start != '{')
		return;
	line_puts(line, "\n    ");
	line_puts(line, label);
	line_puts(line, name);
	for (struct scan scan = scan_open(part.start); scan_next(&scan);)
		line_named(line, scan.name, scan.value);
}

void context_put_all(struct line *line, const char *label, struct json_span process,
		     struct json_span cgroup)
{
	put_part(line, label, "process:", process);
	put_part(line, label, "cgroup:", cgroup);
}

/* The brief form has the functions in a row, without their offsets. */
static void put_kernel_frames(struct line *line, struct json_span frames, bool is_verbose)
{
	bool is_first = true;

	for (struct scan scan = scan_open(frames.start ?: ""); scan_next(&scan); is_first = false) {
		const char *offset = memchr(scan.value.start, '+', span_length(scan.value));

		if (!is_verbose && !is_first)
			line_space(line);
		line_puts(line, is_verbose ? "\n        " : is_first ? "\n    kernel: " : "< ");
		if (!is_verbose && offset && *scan.value.start == '"')
			line_escape(line, scan.value.start + 1, offset - scan.value.start - 1);
		else
			line_value(line, scan.value);
		if (is_verbose)
			line_puts(line, " (kernel)");
	}
}

/* Naming a frame takes far longer than building the tree that it needs. */
static void put_user_frames(struct line *line, const struct tpd_record *record)
{
	OWNED *event = json_tokener_parse(record->json);
	json_object *frames = value_at(event, "stack.user");

	for (size_t i = 0; i < value_length(frames); i++) {
		json_object *frame = value_item(frames, i);
		const char *file = value_string(frame, "file");
		const char *name = symbols_name(event, record->host, i) ?: "?";
		char offset[sizeof("+0x)") + 16];

		line_puts(line, "\n        ");
		line_escape(line, name, strlen(name));
		if (!file[0])
			continue;
		snprintf(offset, sizeof(offset), "+0x%" PRIx64 ")", value_uint64(frame, "offset"));
		line_puts(line, " (");
		line_escape(line, file, strlen(file));
		line_puts(line, offset);
	}
}

void context_put_stack(struct line *line, const struct event *event, bool is_verbose)
{
	struct members stack;

	members_read(&stack, event->stack);
	put_kernel_frames(line, members_get(&stack, "kernel"), is_verbose);
	if (!span_is_empty(members_get(&stack, "user")))
		put_user_frames(line, event->record);
}
