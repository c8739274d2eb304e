/*
 * The real engine on the mock kernel, with one reader of all its channels. Its tracefs and its
 * /proc are directories of the test's own. The loop runs only inside rig_load() and rig_run(), so
 * all records that a test scripts between them wait in the rings, as for a daemon that lags.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <json.h>

#include "engine/engine_state.h"
#include "mock_kernel.h"

/* No real process has one of these, so they count as gone and /proc is not read for them. */
enum {
	PID_A = 5000001,
	PID_B,
	PID_C,
};

struct rig {
	char directory[32];
	struct event_base *base;
	struct tracefs *tracefs;
	struct engine *engine;
	struct reader reader;
	struct stream_timer timer;
	enum engine_result result;
	struct text output;
	struct json_object *next_seqs; /* by subscription */
	struct json_object *records;   /* of the last rig_run() */
};

int rig_set_up(void **state);
int rig_tear_down(void **state);

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* The path is relative, as in "proc/1/cmdline". */
void rig_write_file(const char *path, const char *content, size_t size);

/* Loads or reloads a config, whose tracepoints are test:start, test:end and sched_process_exec. */
enum engine_result rig_try_load(struct rig *rig, const char *config);
void rig_load(struct rig *rig, const char *config);

/* A fork, in the daemon's own namespaces. */
void rig_fork(struct rig *rig, int32_t parent_pid, int32_t pid);

/*
 * Runs the loop until all samples so far are handled. Returns the new records that name a
 * subscription, as an array, and fails the test if their seqs have a hole or an overlap.
 */
struct json_object *rig_run(struct rig *rig);

/*
 * Does that, and compares the records with wanted. members lists JSON pointers. Of each record, the
 * values that it has are written without quotes, and "; " separates records.
 */
void rig_expect(struct rig *rig, const char *members, const char *wanted);

/* The integer at a JSON pointer, or 0. */
int64_t record_number(struct json_object *record, const char *pointer);
