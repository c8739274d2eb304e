#include "self_test.h"

#include <inttypes.h>
#include <json.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "diagnosis.h"
#include "engine/engine.h"
#include "platform.h"

#define BASE_CALLS 111
/* No real call has such a `whence`. The daemon's pid is added, to tell two self-tests apart. */
#define MAGIC 0x54000000

struct cpu_counts {
	uint64_t counted, delivered;
};

struct self_test {
	struct event_base *base;
	struct engine *engine;
	long magic;
	struct peer_creds creds;
	struct reader reader;
	struct json_tokener *tokener;
	bool has_failed;
	struct cpuset visited;
	struct cpu_counts counts[CPUSET_MAX];
};

static uint64_t calls_on(int cpu)
{
	return BASE_CALLS + cpu;
}

static uint64_t number_in(struct json_object *object, const char *name)
{
	return json_object_get_uint64(json_object_object_get(object, name));
}

/* An event counts only if it carries the number of the next call on its CPU. */
static void take_record(struct self_test *test, struct json_object *record)
{
	struct json_object *fields = json_object_object_get(record, "fields");
	struct json_object *per_cpu = json_object_object_get(record, "per_cpu");
	struct cpu_counts *counts = &test->counts[number_in(record, "cpu") % CPUSET_MAX];

	if (fields && number_in(fields, "offset") == counts->delivered)
		counts->delivered++;
	else if (fields)
		test->has_failed = !diagnosis_print(VERDICT_FAILED, "events", "unexpected: %s",
						    json_object_to_json_string(record));
	if (!per_cpu)
		return;
	json_object_object_foreach(per_cpu, cpu, count)
		test->counts[strtoul(cpu, NULL, 10) % CPUSET_MAX].counted +=
			json_object_get_uint64(count);
}

static ssize_t take_output(void *userdata, const struct iovec *parts, int count)
{
	struct self_test *test = userdata;
	ssize_t total = 0;

	for (const struct iovec *part = parts; part < parts + count; part++) {
		const char *line = part->iov_base, *end = line + part->iov_len;

		for (const char *newline; line < end && (newline = memchr(line, '\n', end - line));
		     line = newline + 1) {
			json_tokener_reset(test->tokener);

			struct json_object *record =
				json_tokener_parse_ex(test->tokener, line, (int)(newline - line));

			take_record(test, record);
			json_object_put(record);
		}
		total += (ssize_t)part->iov_len;
	}
	return total;
}

static void on_ready(struct reader *reader)
{
	while (reader_write(reader, take_output, CONTAINER_OF(reader, struct self_test, reader)) >
	       0)
		;
}

/* The daemon leaves its own calls out, so a child makes them, and one that the filter rejects. */
static bool make_calls(int cpu, long magic)
{
	cpu_set_t only[CPUSET_MAX / CPU_SETSIZE] = { 0 };
	int status = 0;

	CPU_SET_S(cpu, sizeof(only), only);

	pid_t child = fork();

	if (child == 0) {
		if (sched_setaffinity(0, sizeof(only), only) < 0)
			_exit(EXIT_FAILURE);
		for (uint64_t number = 0; number < calls_on(cpu); number++)
			syscall(SYS_lseek, -1L, (long)number, magic);
		syscall(SYS_lseek, -1L, 0L, (long)SEEK_SET);
		_exit(EXIT_SUCCESS);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void on_stopped(const struct engine_request *request)
{
	struct self_test *test = request->userdata;

	registry_flush(engine_registry(test->engine));
	event_base_loopbreak(test->base);
}

static void on_loaded(const struct engine_request *request)
{
	struct self_test *test = request->userdata;
	struct engine *engine = test->engine;

	if (request->result != ENGINE_DONE ||
	    registry_subscribe(engine_registry(engine), &test->reader, &(struct strv){ 0 }) < 0) {
		test->has_failed = !diagnosis_print(VERDICT_FAILED, "subscriptions",
						    "cannot be opened, for the reason above");
	} else {
		CPUSET_EACH(cpu, &engine_status(engine)->online)
			if (make_calls(cpu, test->magic))
				cpuset_add(&test->visited, cpu);
	}
	if (engine_submit(engine, &(struct engine_request){ ENGINE_STOP, .done = on_stopped,
							    .userdata = test }) < 0)
		exit(EXIT_FAILURE);
}

static struct config *make_config(long magic)
{
	static const char *const sections[] = { "events]\nbuffer = 1M", "counts]\ninterval = 1h" };
	CLEANUP(text_clear) struct text text = { 0 };
	struct config *config = config_new();

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		text_printf(&text,
			    "[subscription %s\nevent = syscalls:sys_enter_lseek\nfilter = whence "
			    "== %ld\n",
			    sections[i], magic);
	if (config && !text.failed)
		config_parse(config, "self-test", text.data, text.length);
	return config;
}

static void report(struct self_test *test)
{
	char subject[16];

	CPUSET_EACH(cpu, &engine_status(test->engine)->online) {
		const struct cpu_counts *counts = &test->counts[cpu];
		bool is_exact =
			counts->counted == calls_on(cpu) && counts->delivered == calls_on(cpu);

		snprintf(subject, sizeof(subject), "CPU %d", cpu);
		if (!cpuset_has(&test->visited, cpu))
			diagnosis_print(VERDICT_WARNING, subject,
					"not tested, since this process may not run there; widen "
					"its cpuset");
		else
			test->has_failed |= !diagnosis_print(
				is_exact ? VERDICT_OK : VERDICT_FAILED, subject,
				"%" PRIu64 " calls, %" PRIu64 " counted, %" PRIu64 " events%s",
				calls_on(cpu), counts->counted, counts->delivered,
				is_exact ? ""
					 : "; a BPF program on this tracepoint may be hiding them");
	}
	test->has_failed |= !cpuset_count(&test->visited);
}

static bool run_pipeline(struct event_base *base, struct engine *engine)
{
	CLEANUP(freep) struct self_test *test = calloc(1, sizeof(*test));

	if (!test || !(test->tokener = json_tokener_new()))
		return false;
	test->base = base;
	test->engine = engine;
	test->magic = MAGIC + getpid();
	reader_init(&test->reader, &engine_registry(engine)->timeline, &test->creds, on_ready);

	struct engine_request load = { ENGINE_LOAD, make_config(test->magic), .done = on_loaded,
				       .userdata = test };

	test->has_failed = !load.config || engine_submit(engine, &load) < 0;
	if (!test->has_failed)
		event_base_dispatch(base);
	if (engine_status(engine)->is_loaded)
		report(test);
	reader_clear(&test->reader);
	json_tokener_free(test->tokener);
	return !test->has_failed;
}

int self_test_run(struct event_base *base, const char *tracefs_dir)
{
	struct tracefs *tracefs = NULL;
	struct engine *engine = NULL;
	struct error err;
	bool passed = diagnosis_run(tracefs_dir, &tracefs);

	if (passed)
		platform_print(tracefs);
	if (passed && engine_new(base, tracefs, NULL, &engine, &err) < 0)
		passed = diagnosis_print(VERDICT_FAILED, "start", "%s", err.message);
	passed = passed && run_pipeline(base, engine);
	engine_free(engine);
	tracefs_free(tracefs);
	puts(passed ? "The self-test passed." : "The self-test failed.");
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
