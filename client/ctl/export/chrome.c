/*
 * Events become instants on their thread, pairs become asynchronous slices (they overlap freely,
 * which the slices of a thread may not), summaries become counters, and all else a global instant.
 */

#include "ctl/base/terminal.h"
#include "ctl/export/export.h"
#include "ctl/symbols/symbols.h"
#include "ctl/view/summary.h"

#define NS_PER_DAY (86400 * NS_PER_S)
/* Each host gets its own range of pids, as large as Linux's. 511 ranges fit in 31 bits. */
#define IDS_PER_HOST (1 << 22)
#define HOSTS_MAX 511
#define NAMED_MAX 100000

struct chrome {
	struct sink sink;
	uint64_t written;
	bool has_origin;
	uint64_t origin_ns;
	json_object *hosts; /* the first id of each */
	json_object *named; /* the name last given to each process and thread */
};

static json_object *entry_new(const char *phase, const char *name, int pid, int tid)
{
	json_object *entry = must(json_object_new_object());

	value_set_string(entry, "ph", phase);
	value_set_string(entry, "name", name);
	value_set(entry, "pid", json_object_new_int(pid));
	value_set(entry, "tid", json_object_new_int(tid));
	return entry;
}

/* Viewers keep times in doubles. To keep nanoseconds exact, count from a recent midnight. */
static void entry_write(struct chrome *chrome, json_object *entry, uint64_t time_ns)
{
	uint64_t ns = time_ns > chrome->origin_ns ? time_ns - chrome->origin_ns : 0;
	const char *members = value_json(entry) + 1;

	printf("%s{\"ts\":%" PRIu64 ".%03u,", chrome->written++ ? ",\n" : "{\"traceEvents\":[\n",
	       ns / 1000, (unsigned)(ns % 1000));
	terminal_write_json(stdout, members, strlen(members));
}

static int first_id_of(struct chrome *chrome, const char *host)
{
	int count = json_object_object_length(chrome->hosts);

	if (!value_member(chrome->hosts, host) && count < HOSTS_MAX)
		value_set(chrome->hosts, host, json_object_new_int(count * IDS_PER_HOST));
	return json_object_get_int(value_member(chrome->hosts, host));
}

static void name_track(struct chrome *chrome, const char *kind, int pid, int tid, const char *name)
{
	CLEANUP(freep) char *key = xasprintf("%s %d", kind, tid);

	if (strcmp(value_string(chrome->named, key), name) == 0)
		return;
	if (json_object_object_length(chrome->named) < NAMED_MAX)
		value_set_string(chrome->named, key, name);

	OWNED *entry = entry_new("M", kind, pid, tid);

	value_set(entry, "args", json_object_new_object());
	value_set_string(value_at(entry, "args"), "name", name);
	entry_write(chrome, entry, 0);
}

static void name_user_frames(json_object *event, const char *host)
{
	json_object *frames = value_at(event, "stack.user");

	for (size_t i = 0; i < value_length(frames); i++) {
		const char *name = symbols_name(event, host, i);

		if (name)
			value_set_string(value_item(frames, i), "function", name);
	}
}

static void write_event(struct chrome *chrome, json_object *event, int first_id, uint64_t time_ns)
{
	int pid = first_id + value_uint64(event, "pid") % IDS_PER_HOST;
	int tid = first_id + value_uint64(event, "tid") % IDS_PER_HOST;
	const char *comm = value_string(event, "comm"), *host = value_string(event, "host");
	bool pair = value_at(event, "duration_ns");
	OWNED *entry = entry_new(pair ? "b" : "i", value_string(event, "event"), pid, tid);

	if (comm[0] && pid == tid) {
		CLEANUP(freep) char *name = xasprintf("%s%s%s", host, *host ? " " : "", comm);

		name_track(chrome, "process_name", pid, pid, name);
	}
	if (comm[0])
		name_track(chrome, "thread_name", pid, tid, comm);
	value_set_string(entry, "cat", value_string(event, "sub"));
	value_set(entry, "args", json_object_get(event));
	if (pair) {
		value_set_uint64(entry, "id", chrome->written);
		entry_write(chrome, entry,
			    time_ns - MIN(value_uint64(event, "duration_ns"), time_ns));
		value_set_string(entry, "ph", "e");
		json_object_object_del(entry, "args");
	} else {
		value_set_string(entry, "s", "t");
	}
	entry_write(chrome, entry, time_ns);
}

static void write_summary(struct chrome *chrome, json_object *summary, int first_id,
			  uint64_t time_ns)
{
	OWNED *entry = entry_new("C", value_string(summary, "sub"), first_id, first_id);
	json_object *args = must(json_object_new_object());

	value_set_uint64(args, "count", summary_weight(summary) * value_uint64(summary, "count"));
	value_set_uint64(args, "lost", summary_weight(summary) * value_uint64(summary, "lost"));
	value_set(entry, "args", args);
	/* A viewer draws a value from its time onward, but a summary has the time of its end. */
	entry_write(chrome, entry, time_ns - MIN(value_uint64(summary, "interval_ns"), time_ns));
}

static void write_notice(struct chrome *chrome, json_object *notice, int first_id, uint64_t time_ns)
{
	const char *text = value_string(notice, "text");
	OWNED *entry =
		entry_new("i", *text ? text : value_string(notice, "type"), first_id, first_id);

	value_set_string(entry, "s", "g");
	value_set(entry, "args", json_object_get(notice));
	entry_write(chrome, entry, time_ns);
}

static void chrome_write(struct sink *sink, const struct tpd_record *record)
{
	struct chrome *chrome = (struct chrome *)sink;
	OWNED *tree = json_tokener_parse(record->json);
	uint64_t time_ns;

	if (record->check == TPD_REPEAT)
		return;
	if (!clock_parse_rfc3339(value_string(tree, "time"), &time_ns)) {
		if (record->count)
			input_complain(sink->input,
				       "line %" PRIu64
				       ": left out, as its \"time\" is not RFC 3339",
				       record->line);
		return;
	}
	if (!chrome->has_origin) {
		/* Leave an hour for pairs and intervals that began before the first record. */
		chrome->origin_ns =
			(time_ns - MIN(time_ns, 3600 * NS_PER_S)) / NS_PER_DAY * NS_PER_DAY;
		chrome->has_origin = true;
	}

	int first_id = first_id_of(chrome, record->host);

	name_user_frames(tree, record->host);
	if (record->type == TPD_EVENT)
		write_event(chrome, tree, first_id, time_ns);
	else if (record->type == TPD_SUMMARY)
		write_summary(chrome, tree, first_id, time_ns);
	else
		write_notice(chrome, tree, first_id, time_ns);
}

static int chrome_close(struct sink *sink, int status)
{
	struct chrome *chrome = (struct chrome *)sink;

	if (!status || chrome->written)
		printf("%s\n],\"displayTimeUnit\":\"ns\"}\n",
		       chrome->written ? "" : "{\"traceEvents\":[");
	json_object_put(chrome->hosts);
	json_object_put(chrome->named);
	return status;
}

struct sink *export_open_chrome(enum export_weight weight)
{
	return NEW(struct chrome, { chrome_write, .close = chrome_close },
		   .hosts = must(json_object_new_object()),
		   .named = must(json_object_new_object()));
}
