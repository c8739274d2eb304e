#include "one_shot.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "encode/describe.h"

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

static int describe_one(struct source_catalog *catalog, const char *name, struct error *err)
{
	CLEANUP(source_release) struct event_source source;
	CLEANUP(text_clear) struct text members = { 0 };
	int r = source_acquire(catalog, name, NULL, &source, err);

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
	struct source_catalog catalog = { 0 };
	struct error err;
	int status = 0;

	if (tracefs_open(tracefs_dir, &catalog.tracefs, &err) < 0) {
		log_error("%s", err.message);
		return EXIT_FAILURE;
	}

	int r = source_match(&catalog, pattern, &names, &err);
	if (r < 0) {
		log_error("%s", err.message);
		status = r == -ENOENT || r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	STRV_EACH(name, &names) {
		if (describe_one(&catalog, name, &err) < 0) {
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
