#include "options.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/suggest.h"

#define CONFIG_PATH SYSCONFDIR "/tracepointd/tracepointd.conf"
#define RUNTIME_DIR "/run/tracepointd"
#define HOST_NAME_MAX_BYTES 253
#define SEE_HELP "; see `tracepointd --help`"

static const struct option flags[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "runtime-dir", required_argument, NULL, 'r' },
	{ "tracefs", required_argument, NULL, 't' },
	{ "log-level", required_argument, NULL, 'l' },
	{ "best-effort", no_argument, NULL, 'b' },
	{ "watch-config", no_argument, NULL, 'w' },
	{ "host-name", required_argument, NULL, 'n' },
	{ "check", no_argument, NULL, 'k' },
	{ "offline", no_argument, NULL, 'o' },
	{ "describe", required_argument, NULL, 'd' },
	{ "self-test", no_argument, NULL, 's' },
	{ "remove-probes", no_argument, NULL, 'p' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

static const char help[] =
	"Usage: tracepointd [OPTION]...\n"
	"Publish kernel tracepoints as JSON lines on Unix sockets. It stays in the\n"
	"foreground; SIGHUP reloads, and SIGTERM or SIGINT stops it.\n"
	"\n"
	"  --config FILE       the config; conf.d/*.conf beside it follows\n"
	"                      (" CONFIG_PATH ")\n"
	"  --runtime-dir DIR   where events.sock and api.sock go\n"
	"                      ($TRACEPOINTD_RUNTIME_DIR, or " RUNTIME_DIR ")\n"
	"  --tracefs DIR       where tracefs is (found, or mounted privately)\n"
	"  --log-level LEVEL   error, warning, info or debug (info)\n"
	"  --best-effort       start without the parts of the config that have errors\n"
	"  --watch-config      reload whenever a file of the config changes\n"
	"  --host-name NAME    what records call this host (its own name)\n"
	"\n"
	"Each of these does a job and exits, with no daemon running:\n"
	"  --check             check the config against this kernel; with\n"
	"                      --log-level debug, show each compiled filter\n"
	"  --check --offline   check it for another host, with no privileges, against\n"
	"                      the format files in --tracefs; say what is left unchecked\n"
	"  --describe PATTERN  print the fields of each matching event, as JSON\n"
	"  --self-test         diagnose this host, and count real events on each CPU\n"
	"  --remove-probes     remove the probes that a killed daemon has left\n"
	"  --help, --version\n"
	"\n"
	"See tracepointd(8) and tracepointd.conf(5).\n";

static int refuse_flag(const char *word)
{
	struct suggestion near = { .wanted = word };
	char name[32];

	for (const struct option *flag = flags; flag->name; flag++) {
		snprintf(name, sizeof(name), "--%s", flag->name);
		suggest_offer(&near, name);
	}
	log_error("unknown option '%s'%s", word, *suggest_hint(&near) ? near.hint : SEE_HELP);
	return EXIT_USAGE;
}

static int set_job(struct options *options, enum job_kind job)
{
	if (options->job != JOB_SERVE) {
		log_error("give only one of --check, --describe, --self-test and --remove-probes");
		return EXIT_USAGE;
	}
	options->job = job;
	return 0;
}

static int set_host_name(struct options *options, const char *name)
{
	options->host_name = name;
	if (strlen(name) <= HOST_NAME_MAX_BYTES &&
	    fnmatch("+([[:alnum:]._-])", name, FNM_EXTMATCH) == 0)
		return 0;
	log_error(
		"--host-name: '%.300s' is no host's name; one has up to %d letters, digits, dots, "
		"dashes and underscores",
		name, HOST_NAME_MAX_BYTES);
	return EXIT_USAGE;
}

static int take_flag(struct options *options, int flag, const char *word)
{
	switch (flag) {
	case 'c':
		options->config_path = optarg;
		return 0;
	case 'r':
		options->runtime_dir = optarg;
		return 0;
	case 't':
		options->tracefs_dir = optarg;
		return 0;
	case 'l':
		if (log_set_level(optarg) == 0)
			return 0;
		log_error("'%s' is not a log level: use error, warning, info or debug", optarg);
		return EXIT_USAGE;
	case 'b':
		options->is_best_effort = true;
		return 0;
	case 'w':
		options->watches_config = true;
		return 0;
	case 'n':
		return set_host_name(options, optarg);
	case 'o':
		options->is_offline = true;
		return 0;
	case 'k':
		return set_job(options, JOB_CHECK);
	case 'd':
		options->pattern = optarg;
		return set_job(options, JOB_DESCRIBE);
	case 's':
		return set_job(options, JOB_SELF_TEST);
	case 'p':
		return set_job(options, JOB_REMOVE_PROBES);
	case 'h':
	case 'v':
		fputs(flag == 'h' ? help : PACKAGE_STRING "\n", stdout);
		options->job = JOB_NONE;
		return 0;
	case ':':
		log_error("%s needs a value" SEE_HELP, word);
		return EXIT_USAGE;
	default:
		return refuse_flag(word);
	}
}

int options_parse(struct options *options, int argc, char **argv)
{
	const char *runtime_dir = getenv("TRACEPOINTD_RUNTIME_DIR");
	int status = 0;

	*options = (struct options){
		.config_path = CONFIG_PATH,
		.runtime_dir = runtime_dir && *runtime_dir ? runtime_dir : RUNTIME_DIR,
	};
	while (!status && options->job != JOB_NONE && optind < argc) {
		const char *word = argv[optind];
		int flag = getopt_long(argc, argv, "+:h", flags, NULL);

		if (flag < 0) {
			log_error("unexpected argument '%s'; a config is given with --config",
				  word);
			return EXIT_USAGE;
		}
		status = take_flag(options, flag, word);
	}
	if (!status && options->is_offline && options->job != JOB_CHECK &&
	    options->job != JOB_NONE) {
		log_error("--offline goes only with --check");
		return EXIT_USAGE;
	}
	return status;
}
