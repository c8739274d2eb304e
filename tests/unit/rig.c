#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "formats.h"
#include "perf/cpu_buffer.h"

void rig_write_file(const char *path, const char *content, size_t size)
{
	CLEANUP(freep) char *parent = strdup(path);

	for (char *slash = parent; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(parent, 0755);
	}

	CLEANUP(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	assert_int_equal(write(fd, content, size), size);
}

static void write_format(const char *name, enum mock_tracepoint id)
{
	CLEANUP(text_clear) struct text path = { 0 }, format = { 0 };

	text_printf(&path, "tracefs/events/%s/format", name);
	text_printf(&format, "name: %s\nID: %d\nformat:\n%s\n%s\nprint fmt: \"\"\n", basename(name),
		    id, FORMAT_FIELD("int common_pid", 4, 4, 1), FORMAT_FIELD("long n", 8, 8, 1));
	rig_write_file(path.data, format.data, format.length);
}

static ssize_t append_parts(void *userdata, const struct iovec *parts, int count)
{
	struct text *output = userdata;
	size_t before = output->length;

	for (int i = 0; i < count; i++)
		if (parts[i].iov_len)
			text_append(output, parts[i].iov_base, parts[i].iov_len);
	return (ssize_t)(output->length - before);
}

static void on_ready(struct reader *reader)
{
	while (reader_write(reader, append_parts,
			    &CONTAINER_OF(reader, struct rig, reader)->output) > 0)
		continue;
}

static void on_timer(struct stream_timer *timer)
{
	event_base_loopbreak(CONTAINER_OF(timer, struct rig, timer)->base);
}

int rig_set_up(void **state)
{
	static const struct peer_creds admin = { .is_admin = true };
	static struct rig rig;
	struct error err;

	rig = (struct rig){ "/tmp/test_rig.XXXXXX", event_base_new(),
			    .next_seqs = json_object_new_object() };
	if (!mkdtemp(rig.directory) || chdir(rig.directory) < 0 || mkdir("proc", 0755) < 0)
		return -1;
	write_format("test/start", MOCK_START);
	write_format("test/end", MOCK_END);
	write_format("sched/sched_process_exec", MOCK_EXEC);
	write_format("sched/sched_switch", MOCK_SWITCH);
	write_format("syscalls/sys_exit_setuid", MOCK_SETUID);
	if (tracefs_open("tracefs", &rig.tracefs, &err) < 0 ||
	    engine_new(rig.base, rig.tracefs, NULL, &rig.engine, &err) < 0) {
		print_error("%s\n", err.message);
		return -1;
	}

	struct tracker *tracker = rig.engine->runtime.tracker;
	struct channel_registry *registry = engine_registry(rig.engine);

	close_fd(&tracker->proc_fd);
	tracker->proc_fd = open("proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	tracker->has_global_pids = true;
	stream_timer_init(&rig.timer, on_timer);
	reader_init(&rig.reader, &registry->timeline, &admin, on_ready);
	*state = &rig;
	return registry_subscribe(registry, &rig.reader, &(struct strv){ 0 });
}

static void on_done(const struct engine_request *request)
{
	struct rig *rig = request->userdata;

	rig->result = request->result;
}

/* Returns once the last phase is over, so that the worker is left with nothing of it. */
static enum engine_result submit(struct rig *rig, enum engine_request_kind kind,
				 struct config *config)
{
	struct engine_request request = { kind, config, .done = on_done, .userdata = rig };

	assert_int_equal(engine_submit(rig->engine, &request), 0);
	while (!list_empty(&rig->engine->transactions))
		event_base_loop(rig->base, EVLOOP_ONCE);
	return rig->result;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int rig_tear_down(void **state)
{
	struct rig *rig = *state;

	mock_kernel_on_switch(NULL);
	submit(rig, ENGINE_STOP, NULL);
	reader_clear(&rig->reader);
	engine_free(rig->engine);
	tracefs_free(rig->tracefs);
	event_base_free(rig->base);
	mock_kernel_reset();
	text_clear(&rig->output);
	json_object_put(rig->records);
	json_object_put(rig->next_seqs);
	return chdir("/") ?: nftw(rig->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

enum engine_result rig_try_load(struct rig *rig, const char *text)
{
	struct config *config = config_new();

	config_parse(config, "test.conf", text, strlen(text));
	return submit(rig, ENGINE_LOAD, config);
}

void rig_load(struct rig *rig, const char *config)
{
	assert_int_equal(rig_try_load(rig, config), ENGINE_DONE);
}

void rig_fork(struct rig *rig, int32_t parent_pid, int32_t pid)
{
	mock_kernel_fork(parent_pid, pid, rig->engine->runtime.tracker->namespaces);
}

int64_t record_number(struct json_object *record, const char *pointer)
{
	struct json_object *value = NULL;

	json_pointer_get(record, pointer, &value);
	return json_object_get_int64(value);
}

static void check_ledger(struct rig *rig, const char *sub, struct json_object *record)
{
	const char *type = json_object_get_string(json_object_object_get(record, "type"));
	int64_t seq = record_number(record, "/seq");

	if (strcmp(type, "gap") == 0)
		return;
	assert_int_equal(seq, json_object_get_int64(json_object_object_get(rig->next_seqs, sub)));
	seq += strcmp(type, "lost") == 0 ? record_number(record, "/count") : 1;
	json_object_object_add(rig->next_seqs, sub, json_object_new_int64(seq));
}

static void parse_output(struct rig *rig)
{
	json_object_put(rig->records);
	rig->records = json_object_new_array();
	for (char *rest = rig->output.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		struct json_object *record = json_tokener_parse(line), *sub;

		assert_non_null(record);
		if (json_object_object_get_ex(record, "sub", &sub)) {
			json_object_array_add(rig->records, record);
			check_ledger(rig, json_object_get_string(sub), record);
		} else {
			json_object_put(record);
		}
	}
	text_clear(&rig->output);
}

struct json_object *rig_run(struct rig *rig)
{
	struct drain *drain = rig->engine->runtime.drain;

	/* The mock kernel has no wake-up events. */
	LIST_EACH(struct subscription, sub, &rig->engine->subscriptions, link)
		for (size_t i = 0; sub->evlist && i < sub->evlist->attached_count; i++)
			drain_wake(drain, &sub->evlist->buffers[i].ring);
	do {
		stream_timer_set(&rig->timer, drain, clock_mono_ns());
		event_base_dispatch(rig->base);
	} while (drain_waiting_ns(drain) != DRAIN_NEVER);
	parse_output(rig);
	return rig->records;
}

static void put_members(struct json_object *record, const char *members, struct text *out)
{
	CLEANUP(freep) char *copy = strdup(members);
	const char *separator = "";
	struct json_object *value;

	for (char *rest = copy, *pointer; (pointer = strsep(&rest, " "));) {
		if (json_pointer_get(record, pointer, &value) < 0)
			continue;
		text_puts(out, separator);
		separator = " ";
		for (const char *at =
			     json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
		     *at; at++)
			text_append(out, at, *at != '"');
	}
}

void rig_expect(struct rig *rig, const char *members, const char *wanted)
{
	CLEANUP(text_clear) struct text got = { 0 };
	struct json_object *records = rig_run(rig);

	for (size_t i = 0; i < json_object_array_length(records); i++) {
		text_puts(&got, i ? "; " : "");
		put_members(json_object_array_get_idx(records, i), members, &got);
	}
	assert_string_equal(got.data ?: "", wanted);
}
