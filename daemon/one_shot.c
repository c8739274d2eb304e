#include "one_shot.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "encode/describe.h"

struct check {
	struct event_base *base;
	int status;
};

static void on_checked(const struct transaction *transaction)
{
	struct check *check = transaction->userdata;

	check->status = exit_status_of(transaction);
	if (check->status == 0)
		printf("%s: %zu subscription%s, no errors\n", transaction->engine->config_path,
		       transaction->config->count, transaction->config->count == 1 ? "" : "s");
	event_base_loopbreak(check->base);
}

int one_shot_check(struct event_base *base, struct engine *engine)
{
	struct check check = { base, EXIT_FAILURE };

	if (transaction_submit(engine, &(struct transaction){ TRANSACTION_CHECK, .done = on_checked,
							      .userdata = &check }) == 0)
		event_base_dispatch(base);
	return check.status;
}

static int describe_one(struct tracefs *tracefs, const char *name, struct error *err)
{
	struct event_format *format = NULL;

	int r = tracefs_load(tracefs, name, &format, err);
	if (r < 0)
		return r;

	struct json_object *schema = describe_event_format(format);
	const char *json =
		schema ? json_object_to_json_string_ext(schema, DESCRIBE_JSON_FLAGS) : NULL;

	if (json)
		puts(json);
	else
		r = error_no_memory(err);
	json_object_put(schema);
	event_format_free(format);
	return r;
}

int one_shot_describe(const char *tracefs_dir, const char *pattern)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct tracefs *tracefs = NULL;
	struct error err;
	int status = 0;

	if (tracefs_open(tracefs_dir, &tracefs, &err) < 0) {
		log_error("%s", err.message);
		return EXIT_FAILURE;
	}

	int r = tracefs_match(tracefs, pattern, &names, &err);
	if (r < 0) {
		log_error("%s", err.message);
		status = r == -ENOENT || r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	STRV_EACH(name, &names) {
		if (describe_one(tracefs, name, &err) < 0) {
			log_error("%s", err.message);
			status = EXIT_FAILURE;
		}
	}
	tracefs_free(tracefs);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		log_error("cannot write the output: %m");
		status = EXIT_FAILURE;
	}
	return status;
}
