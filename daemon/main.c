#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/service_manager.h"
#include "in_container.h"
#include "one_shot.h"
#include "self_test.h"
#include "service.h"
#include "source/probe_cleaner.h"

static void prepare_process(void)
{
	struct rlimit limit;

	/* Each tracepoint takes descriptors on each CPU. */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	/* What a worker allocates the loop frees, and only the main arena shrinks on request. */
	mallopt(M_ARENA_MAX, 1);
	/* Otherwise glibc raises this, and long summaries of varying size fragment the heap. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	/* Otherwise khugepaged fills the holes in the heap again, 2 MiB at a time. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	signal(SIGPIPE, SIG_IGN);
	/* Until there is a loop to take it, a request to reload must not end the process. */
	signal(SIGHUP, SIG_IGN);
}

/* The loop's code relies on edge triggers, so the environment must not choose another backend. */
static struct event_base *new_base(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base = NULL;

	if (config) {
		event_config_require_features(config, EV_FEATURE_ET);
		event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NOLOCK);
		base = event_base_new_with_config(config);
		event_config_free(config);
	}
	return base;
}

static int run_with_loop(const struct options *options, struct event_base *base)
{
	struct tracefs *tracefs = NULL;
	struct engine *engine = NULL;
	struct error err;
	int status = EXIT_FAILURE;

	if (options->job == JOB_SELF_TEST)
		return self_test_run(base, options->tracefs_dir);
	if (tracefs_open(options->tracefs_dir, &tracefs, &err) < 0 ||
	    engine_new(base, tracefs, options->config_path, &engine, &err) < 0)
		log_error("%s", err.message);
	else if (options->job == JOB_CHECK)
		status = one_shot_check(base, engine, options->config_path);
	else
		status = service_run(base, engine, options);
	/* A read of /proc can hang for as long as the process that it is about. */
	if (engine && !engine_await_idle(engine))
		_exit(status);
	engine_free(engine);
	tracefs_free(tracefs);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;

	if (argc == 1 && strcmp(argv[0], PROBE_CLEANER_NAME) == 0)
		return probe_cleaner_main();
	log_open();

	int status = options_parse(&options, argc, argv);

	if (status || options.job == JOB_NONE)
		return status;
	if (options.job == JOB_DESCRIBE)
		return one_shot_describe(options.tracefs_dir, options.pattern);
	if (options.job == JOB_REMOVE_PROBES)
		return one_shot_remove_probes(options.tracefs_dir);
	if (options.job == JOB_CHECK && one_shot_is_offline(&options))
		return one_shot_check_offline(&options);
	prepare_process();
	if (is_in_container())
		in_container_prepare(options.tracefs_dir);

	struct event_base *base = new_base();

	if (!base) {
		log_error("cannot create an event loop: %m");
		return EXIT_FAILURE;
	}
	status = run_with_loop(&options, base);
	event_base_free(base);
	return status;
}
