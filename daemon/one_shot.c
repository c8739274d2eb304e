#include "one_shot.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "encode/describe.h"
#include "engine/offline_check.h"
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

bool one_shot_is_offline(const struct options *options)
{
	struct tracefs *tracefs = NULL;
	bool is_copy = options->tracefs_dir &&
		       tracefs_open(options->tracefs_dir, &tracefs, NULL) == 0 &&
		       !tracefs_is_live(tracefs);

	tracefs_free(tracefs);
	if (is_copy && !options->is_offline)
		log_info("%s is a copy of tracefs, whose ids mean nothing to this kernel, so this "
			 "check is --offline",
			 options->tracefs_dir);
	return is_copy || options->is_offline;
}

static void print_offline_report(const struct options *options, const struct config *config,
				 const struct offline_report *report)
{
	const char *path = options->config_path;

	STRV_EACH(note, &report->unchecked)
		log_info("%s", note);
	if (!options->tracefs_dir && report->unbuilt_count)
		log_info("%s: not checked: events and their fields; give the "
			 "host's format files with --tracefs",
			 path);
	log_info("%s: not checked: the host's memory and privileges, and its kernel's own verdict "
		 "on each filter",
		 path);
	printf("%s: %zu subscription%s, no errors offline", path, config->count,
	       config->count == 1 ? "" : "s");
	if (report->unbuilt_count)
		printf("; %zu with unchecked events", report->unbuilt_count);
	putchar('\n');
}

int one_shot_check_offline(const struct options *options)
{
	CLEANUP(offline_report_clear) struct offline_report report = { 0 };
	const char *dir = options->tracefs_dir;
	struct config *config = config_new();
	struct tracefs *tracefs = NULL;
	struct error err;
	int r = !config ? error_no_memory(&err) : dir ? tracefs_open(dir, &tracefs, &err) : 0;

	if (r == -ENODEV)
		error_set(&err, r,
			  "%s has no format files; they go in %s/events/SYSTEM/EVENT/format", dir,
			  dir);
	if (r == 0) {
		config_read(config, options->config_path);
		r = offline_check_run(config, tracefs, &report, &err);
	}
	STRV_EACH(message, &report.errors)
		log_error("%s", message);
	if (r < 0)
		log_error("%s", err.message);
	else if (!report.errors.count)
		print_offline_report(options, config, &report);
	tracefs_free(tracefs);
	config_free(config);
	return r < 0 ? EXIT_FAILURE : report.errors.count ? EXIT_USAGE : EXIT_SUCCESS;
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
