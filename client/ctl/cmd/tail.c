#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/input/keep.h"

static struct input *open_input(const struct ctl *ctl, struct pipeline *pipeline,
				const struct nats_config *nats, uint64_t since_ns)
{
	uint64_t now_ns = clock_wall_ns(), start_ns = 0;

	/* A saved cursor overrides --since, so that the same command line serves every start. */
	if (since_ns && !pipeline->cursor.text)
		start_ns = since_ns < now_ns ? now_ns - since_ns : 1;
	if (nats->url)
		return input_open_nats(nats, ctl->args, &pipeline->cursor, start_ns);
	if (start_ns) {
		struct filter *since = filter_open_since(ctl, start_ns);

		since->next = pipeline->filters;
		pipeline->filters = since;
	}
	return input_open_daemon(ctl, ctl->args, &pipeline->cursor, start_ns ? TPD_FROM_OLDEST : 0);
}

static int run(struct ctl *ctl)
{
	struct pipeline pipeline = { 0 };
	struct nats_config nats = { 0 };
	uint64_t since_ns = 0;
	const char *keep = NULL;
	const struct arg options[] = {
		{ "count", .number = &pipeline.max_count },
		{ "duration", .duration_ns = &pipeline.duration_ns },
		{ "since", .duration_ns = &since_ns },
		{ "keep", .text = &keep },
		{ "cursor-file", .text = &pipeline.cursor.path },
		{ "from", .text = &nats.url },
		NATS_OPTIONS(nats),
		{ 0 },
	};

	args_parse(ctl, &(struct syntax){ options, .max_operands = ANY_NUMBER });
	nats_config_check(ctl, &nats);
	pipeline.filters = filter_open_keep(ctl, keep);
	wait_catch_signals();
	wait_watch_output();
	if (cursor_file_load(&pipeline.cursor) == 0)
		pipeline.input = open_input(ctl, &pipeline, &nats, since_ns);
	pipeline.sink = sink_open_stdout(ctl);
	return pipeline_run(&pipeline);
}

const struct command command_tail = {
	"tail", "[SUB]... [OPTION]...", "Follow subscriptions, across restarts of the daemon",
	"SUB is a name or a glob; without one, all subscriptions are followed.\n\n"
	"  --count N           stop after N events or summaries\n"
	"  --duration TIME     stop after this time (10s, 5m)\n"
	"  --since TIME        start this far back (30s, 5m, 2h), as far as is still held\n"
	"  --keep FILTER       " KEEP_HELP
	"  --cursor-file FILE  keep the position here, and go on from it the next time\n"
	"  --from nats://HOST:PORT[,...]\n"
	"                      read every host of a fleet, not the local daemon\n\n" NATS_HELP,
	run
};
