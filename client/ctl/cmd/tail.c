#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/input/keep.h"

/* The system's history is that of the system's daemon, and of no other. */
static const char *find_history(const struct ctl *ctl, const char *option)
{
	const char *runtime_dir = ctl->runtime_dir ?: getenv("TRACEPOINTD_RUNTIME_DIR") ?: "";
	bool is_system = !runtime_dir[0] || strcmp(runtime_dir, "/run/tracepointd") == 0;

	return selection_named_directory(option) ?: is_system ? HISTORY_SYSTEM_DIR : NULL;
}

static struct input *open_input(const struct ctl *ctl, struct pipeline *pipeline,
				const struct nats_config *nats, const struct selection *past)
{
	/* A saved cursor overrides --since, so that the same command line serves every start. */
	uint64_t start_ns = pipeline->cursor.text ? 0 : past->span.since_ns;

	if (nats->url)
		return input_open_nats(nats, ctl->args, &pipeline->cursor, start_ns);
	if (!start_ns)
		return input_open_daemon(ctl, ctl->args, &pipeline->cursor, 0);

	OWNED *stored_subs = NULL;
	struct input *input =
		past->directory ? input_open_history_then_daemon(ctl, past, &stored_subs) : NULL;
	struct filter *since = filter_open_since(ctl, start_ns, stored_subs);

	since->next = pipeline->filters;
	pipeline->filters = since;
	return input ?: input_open_daemon(ctl, ctl->args, &pipeline->cursor, TPD_FROM_OLDEST);
}

static int run(struct ctl *ctl)
{
	struct pipeline pipeline = { 0 };
	struct nats_config nats = { 0 };
	const char *since = NULL, *directory = NULL, *keep = NULL;
	const struct arg options[] = {
		{ "count", .number = &pipeline.max_count },
		{ "duration", .duration_ns = &pipeline.duration_ns },
		{ "since", .text = &since },
		{ "dir", .text = &directory },
		{ "keep", .text = &keep },
		{ "cursor-file", .text = &pipeline.cursor.path },
		{ "from", .text = &nats.url },
		NATS_OPTIONS(nats),
		{ 0 },
	};

	args_parse(ctl, &(struct syntax){ options, .max_operands = ANY_NUMBER });
	nats_config_check(ctl, &nats);
	if (directory && (!since || nats.url))
		usage_error(ctl, "--dir needs --since, and cannot go with --from");

	struct selection past = { find_history(ctl, directory), ctl->args,
				  .span = time_span_from_args(ctl, since, NULL) };

	pipeline.filters = filter_open_keep(ctl, keep);
	wait_catch_signals();
	wait_watch_output();
	if (cursor_file_load(&pipeline.cursor) == 0)
		pipeline.input = open_input(ctl, &pipeline, &nats, &past);
	pipeline.sink = sink_open_stdout(ctl);
	return pipeline_run(&pipeline);
}

const struct command command_tail = {
	"tail", "[SUB]... [OPTION]...", "Follow subscriptions, across restarts of the daemon",
	"SUB is a name or a glob; without one, all subscriptions are followed.\n\n"
	"  --count N           stop after N events or summaries\n"
	"  --duration TIME     stop after this time (10s, 5m)\n"
	"  --since T           start at this time, in the history if there is one\n"
	"  --dir DIR           that history, if it is not the system's\n"
	"  --keep FILTER       " KEEP_HELP
	"  --cursor-file FILE  keep the position here, and go on from it the next time\n"
	"  --from nats://HOST:PORT[,...]\n"
	"                      read every host of a fleet, not the local daemon\n\n" TIME_SPAN_HELP
	"\n" NATS_HELP,
	run
};
