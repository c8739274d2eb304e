#include "one_shot.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "encode/describe.h"
#include "scope/scope.h"
#include "source/probe_cleaner.h"

struct check {
	struct event_base *base;
	const char *config_path;
	int status;
};

static void on_checked(const struct engine_request *request)
{
	struct check *check = request->userdata;

	check->status = exit_status_of(request);
	if (check->status == 0)
		printf("%s: %zu subscription%s, no errors\n", check->config_path,
		       request->config->count, request->config->count == 1 ? "" : "s");
	event_base_loopbreak(check->base);
}

int one_shot_check(struct event_base *base, struct engine *engine, const char *config_path)
{
	struct check check = { base, config_path, EXIT_FAILURE };

	if (engine_submit(engine, &(struct engine_request){ ENGINE_CHECK, .done = on_checked,
							    .userdata = &check }) == 0)
		event_base_dispatch(base);
	return check.status;
}

static int describe_one(const struct source_request *request, const char *name, struct error *err)
{
	CLEANUP(source_release) struct event_source source;
	CLEANUP(text_clear) struct text members = { 0 };
	int r = source_acquire(request, name, &source, err);

	if (r < 0)
		return r;
	describe_event_format(source.format, &members);
	if (members.failed)
		return error_no_memory(err);
	printf("{%s}\n", members.data);
	return 0;
}

int one_shot_describe(const char *tracefs_dir, const char *pattern)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct source_catalog catalog = { .inotify_fd = -1 };
	CLEANUP(close_fd) int root_fd = scope_open_root(&SCOPE_HOST);
	struct source_request request = { &catalog, .root_fd = root_fd };
	struct error err;
	int status = 0;

	if (tracefs_open(tracefs_dir, &catalog.tracefs, &err) < 0) {
		log_error("%s", err.message);
		return EXIT_FAILURE;
	}

	int r = source_match(&request, pattern, &names, &err);
	if (r < 0) {
		log_error("%s", err.message);
		status = r == -ENOENT || r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	STRV_EACH(name, &names) {
		if (describe_one(&request, name, &err) < 0) {
			log_error("%s", err.message);
			status = EXIT_FAILURE;
		}
	}
	tracefs_free(catalog.tracefs);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		log_error("cannot write the output: %m");
		status = EXIT_FAILURE;
	}
	return status;
}

int one_shot_remove_probes(const char *tracefs_dir)
{
	struct probe_files files;
	struct tracefs *tracefs;
	struct error err;
	int r = tracefs_open(tracefs_dir, &tracefs, &err);

	if (r == 0) {
		probe_files_open(&files, tracefs_fd(tracefs));
		if (probe_cleaner_run(&files))
			r = error_set(&err, EBUSY,
				      "some probes stay, since another tool has them open");
		for (enum probe_type type = 0; type < PROBE_TYPE_COUNT && r == 0; type++)
			if (files.fds[type] != -ENOENT)
				r = probe_files_check(&files, type, &err);
		probe_files_close(&files);
		tracefs_free(tracefs);
	}
	if (r < 0)
		log_error("%s", err.message);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
