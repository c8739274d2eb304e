/* The daemon's command line. */
#pragma once

#include <stdbool.h>

/* For a mistake on the command line or in the config. Any other failure is EXIT_FAILURE. */
#define EXIT_USAGE 2

enum job_kind {
	JOB_SERVE,
	JOB_CHECK,
	JOB_DESCRIBE,
	JOB_SELF_TEST,
	JOB_REMOVE_PROBES,
	JOB_NONE, /* help or the version was printed */
};

struct options {
	enum job_kind job;
	bool is_best_effort, is_offline, watches_config;
	const char *config_path, *runtime_dir;
	const char *tracefs_dir, *host_name; /* or NULL */
	const char *pattern;                 /* to describe */
};

/* Returns 0 or, after a message, EXIT_USAGE. It sets the log level. */
int options_parse(struct options *options, int argc, char **argv);
