/*
 * Each member of a record becomes an attribute. It has the name that OpenTelemetry's semantic
 * conventions give it, or else its path after "tracepointd.", so a new member needs no code here.
 * The JSON is read in place, since a tree for each event would cost more than all the rest.
 */
#include "ctl/otlp/logs.h"

#include "ctl/view/event.h"
#include "ctl/view/print.h"

#define PREFIX "tracepointd."
#define SEVERITY_INFO 9
#define SEVERITY_WARN 13

struct convention {
	const char *member;
	const char *attribute;
	const struct convention *inner; /* for the members of an object; ends with { 0 } */
};

static const struct convention exit_names[] = { { "code", .attribute = "process.exit.code" },
						{ 0 } };

static const struct convention process_names[] = {
	{ "ppid", .attribute = "process.parent_pid" },
	{ "exe", .attribute = "process.executable.path" },
	{ "cmdline", .attribute = "process.command_args" },
	{ "cwd", .attribute = "process.working_directory" },
	{ "uid", .attribute = "process.real_user.id" },
	{ "user", .attribute = "process.real_user.name" },
	{ "euid", .attribute = "process.user.id" },
	{ "exit", .inner = exit_names },
	{ 0 },
};

static const struct convention cgroup_names[] = {
	{ "path", .attribute = "process.linux.cgroup" },
	{ "container", .attribute = "container.id" },
	{ "container_name", .attribute = "container.name" },
	{ "pod", .attribute = "k8s.pod.uid" },
	{ "pod_name", .attribute = "k8s.pod.name" },
	{ "namespace", .attribute = "k8s.namespace.name" },
	{ 0 },
};

static const struct convention record_names[] = {
	{ "pid", .attribute = "process.pid" },
	{ "tid", .attribute = "thread.id" },
	{ "comm", .attribute = "thread.name" },
	{ "cpu", .attribute = "cpu.logical_number" },
	{ "process", .inner = process_names },
	{ "cgroup", .inner = cgroup_names },
	{ 0 },
};

struct encoder {
	struct obstack arena;
	Otlp__Attributes attributes;
	struct json_span type, time, cgroup;
};

/* Returns the text of a JSON string. It is copied only if it has escapes. */
static otlp_bytes read_string(struct obstack *arena, struct json_span string)
{
	size_t size = span_length(string);

	if (!memchr(string.start, '\\', size))
		return (otlp_bytes){ size - 2, (uint8_t *)string.start + 1 };

	char *text = otlp_alloc(arena, size);

	return (otlp_bytes){ scan_string(string, text, size), (uint8_t *)text };
}

/* Returns the prefix, the text of a JSON string and the suffix, with a NUL. */
static char *join(struct obstack *arena, const char *prefix, struct json_span string,
		  const char *suffix)
{
	otlp_bytes text = read_string(arena, string);
	char *joined = otlp_alloc(arena, strlen(prefix) + text.len + strlen(suffix) + 1);

	stpcpy(mempcpy(stpcpy(joined, prefix), text.data, text.len), suffix);
	return joined;
}

static void set_value(struct obstack *arena, Otlp__AnyValue *value, struct json_span json);

static void set_array(struct obstack *arena, Otlp__AnyValue *value, struct json_span json)
{
	static const Otlp__ArrayValue empty_array = OTLP__ARRAY_VALUE__INIT;
	static const Otlp__AnyValue empty_value = OTLP__ANY_VALUE__INIT;
	Otlp__ArrayValue *array = otlp_copy(arena, &empty_array, sizeof(empty_array));

	for (struct scan scan = scan_open(json.start); scan_next(&scan);) {
		Otlp__AnyValue *item = otlp_copy(arena, &empty_value, sizeof(empty_value));

		set_value(arena, item, scan.value);
		OTLP_APPEND(arena, array->values, array->n_values, item);
	}
	value->value_case = OTLP__ANY_VALUE__VALUE_ARRAY_VALUE;
	value->array_value = array;
}

static void set_object(struct obstack *arena, Otlp__AnyValue *value, struct json_span json)
{
	static const Otlp__Attributes empty = OTLP__ATTRIBUTES__INIT;
	Otlp__Attributes *list = otlp_copy(arena, &empty, sizeof(empty));

	for (struct scan scan = scan_open(json.start); scan_next(&scan);)
		if (*scan.value.start != 'n')
			set_value(arena,
				  otlp_attribute(arena, list, join(arena, "", scan.name, "")),
				  scan.value);
	value->value_case = OTLP__ANY_VALUE__VALUE_KVLIST_VALUE;
	value->kvlist_value = list;
}

/* A null leaves the value empty. */
static void set_value(struct obstack *arena, Otlp__AnyValue *value, struct json_span json)
{
	char first = *json.start;

	if (first == '"') {
		value->value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
		value->string_value = read_string(arena, json);
	} else if (first == '[') {
		set_array(arena, value, json);
	} else if (first == '{') {
		set_object(arena, value, json);
	} else if (first == 't' || first == 'f') {
		value->value_case = OTLP__ANY_VALUE__VALUE_BOOL_VALUE;
		value->bool_value = first == 't';
	} else if (first != 'n' && scan_int64(json, &value->int_value) == 0) {
		value->value_case = OTLP__ANY_VALUE__VALUE_INT_VALUE;
	} else if (first != 'n') {
		/* OTLP's integers are signed. A larger one goes as its digits, which stay exact. */
		otlp_set_text(value, json.start, span_length(json));
	}
}

static const struct convention *find_convention(const struct convention *list,
						struct json_span name)
{
	size_t length = span_length(name) - 2;

	for (; list && list->member; list++)
		if (list->member[0] == name.start[1] &&
		    strncmp(list->member, name.start + 1, length) == 0 && !list->member[length])
			return list;
	return NULL;
}

/* An object is flattened into an attribute for each member. What is null is left out. */
static void add_member(struct encoder *encoder, const char *prefix, const struct convention *list,
		       const struct scan *member)
{
	const struct convention *known = find_convention(list, member->name);
	struct obstack *arena = &encoder->arena;

	if (*member->value.start == '{') {
		prefix = join(arena, prefix, member->name, ".");
		for (struct scan scan = scan_open(member->value.start); scan_next(&scan);)
			add_member(encoder, prefix, known ? known->inner : NULL, &scan);
	} else if (*member->value.start != 'n') {
		const char *key = known && known->attribute ? known->attribute
							    : join(arena, prefix, member->name, "");

		set_value(arena, otlp_attribute(arena, &encoder->attributes, key), member->value);
	}
}

static void add_members(struct encoder *encoder, const struct tpd_record *record)
{
	for (struct scan scan = scan_open(record->json); scan_next(&scan);) {
		if (SPAN_IS(scan.name, "\"type\""))
			encoder->type = scan.value;
		if (SPAN_IS(scan.name, "\"cgroup\""))
			encoder->cgroup = scan.value;
		/* The host and the run belong to the resource. */
		if (SPAN_IS(scan.name, "\"time\""))
			encoder->time = scan.value;
		else if (!SPAN_IS(scan.name, "\"host\"") && !SPAN_IS(scan.name, "\"run\""))
			add_member(encoder, PREFIX, record_names, &scan);
	}
}

static bool is_string(struct json_span value)
{
	return value.start && *value.start == '"';
}

/* Returns a copy of a string in the record's cgroup, or NULL. */
static char *cgroup_string(struct encoder *encoder, const char *name)
{
	struct json_span value;

	return encoder->cgroup.start && scan_find(encoder->cgroup.start, name, &value) == 0 &&
			       is_string(value)
		       ? join(&encoder->arena, "", value, "")
		       : NULL;
}

/* The conventions split NAME:TAG@DIGEST, and have a second name for a container in a pod. */
static void add_container(struct encoder *encoder)
{
	struct obstack *arena = &encoder->arena;
	Otlp__Attributes *list = &encoder->attributes;
	char *name = cgroup_string(encoder, "container_name");
	char *image = cgroup_string(encoder, "image");

	if (name && cgroup_string(encoder, "pod_name"))
		otlp_set_string(otlp_attribute(arena, list, "k8s.container.name"), name);
	if (!image || strncmp(image, "sha256:", strlen("sha256:")) == 0)
		return;
	image[strcspn(image, "@")] = '\0';

	char *tag = strchr(strrchr(image, '/') ?: image, ':');

	if (tag) {
		Otlp__AnyValue *tags = otlp_attribute(arena, list, "container.image.tags");

		*tag++ = '\0';
		set_array(arena, tags, SPAN_OF("[null]"));
		otlp_set_string(tags->array_value->values[0], tag);
	}
	otlp_set_string(otlp_attribute(arena, list, "container.image.name"), image);
}

/* Returns 0 if it is absent, or no time. */
static uint64_t read_time(struct json_span time)
{
	char text[64];
	uint64_t ns;

	return time.start && scan_string(time, text, sizeof(text)) > 0 &&
			       clock_parse_rfc3339(text, &ns)
		       ? ns
		       : 0;
}

/* The body is the line for people, without the time, the host and the subscription. */
static void describe_event(struct encoder *encoder, const struct tpd_record *record,
			   Otlp__LogRecord *log)
{
	static struct line line;
	struct event event;

	line.length = 0;
	event_read(record, &event);
	event_put(&line, &event, &(struct event_style){ 0 });
	otlp_set_text(log->body, line.data, line.length);
	if (is_string(event.name))
		log->event_name = join(&encoder->arena, "", event.name, "");
}

static void describe_notice(struct encoder *encoder, const struct tpd_record *record,
			    Otlp__LogRecord *log)
{
	CLEANUP(freep) char *text = NULL;
	FILE *out = memstream_open(&text);

	print_record(out, record);
	fclose(out);

	const char *dashes = strstr(must(text), "-- "), *body = dashes ? dashes + 3 : text;
	size_t length = strlen(body) - 1;

	otlp_set_text(log->body, otlp_copy(&encoder->arena, body, length), length);
}

static bool is_warning(const struct encoder *encoder, const struct tpd_record *record)
{
	return record->type == TPD_LOST || record->type == TPD_GAP ||
	       span_equal(encoder->type, SPAN_OF("\"feedback\"")) ||
	       (record->type == TPD_RELOAD &&
		tpd_record_json(record, "error", &(const char *){ NULL }) > 0);
}

otlp_bytes otlp_log_record(struct obstack *out, const struct tpd_record *record, const char *id,
			   uint64_t observed_ns)
{
	struct encoder encoder = { .attributes = OTLP__ATTRIBUTES__INIT };
	Otlp__LogRecord log = OTLP__LOG_RECORD__INIT;
	Otlp__AnyValue body = OTLP__ANY_VALUE__INIT;

	otlp_arena_init(&encoder.arena);
	otlp_set_string(otlp_attribute(&encoder.arena, &encoder.attributes, "log.record.uid"), id);
	add_members(&encoder, record);
	add_container(&encoder);
	log.attributes = encoder.attributes.values;
	log.n_attributes = encoder.attributes.n_values;
	log.time_unix_nano = read_time(encoder.time);
	log.observed_time_unix_nano = observed_ns;
	log.severity_number = is_warning(&encoder, record) ? SEVERITY_WARN : SEVERITY_INFO;
	log.severity_text = (char *)(log.severity_number == SEVERITY_WARN ? "WARN" : "INFO");
	log.body = &body;
	(record->type == TPD_EVENT ? describe_event : describe_notice)(&encoder, record, &log);
	if (!log.event_name && is_string(encoder.type))
		log.event_name = join(&encoder.arena, PREFIX, encoder.type, "");

	otlp_bytes packed = otlp_pack(out, &log.base);

	otlp_arena_close(&encoder.arena);
	return packed;
}
