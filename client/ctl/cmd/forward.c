#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/cmd/pipeline.h"

static int run(struct ctl *ctl)
{
	struct pipeline pipeline = { 0 };
	struct destination destination = { ctl, .cursor = &pipeline.cursor };
	const struct arg options[] = {
		{ "cursor-file", .text = &pipeline.cursor.path },
		NATS_OPTIONS(destination.nats),
		{ 0 },
	};

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = ANY_NUMBER });
	pipeline.destination = destination.url = ctl->args[0];
	destination.nats.url = nats_is_url(destination.url) ? destination.url : NULL;
	nats_config_check(ctl, &destination.nats);
	wait_catch_signals();
	pipeline.sink = sink_open_destination(&destination);
	if (pipeline.sink && cursor_file_load(&pipeline.cursor) == 0)
		pipeline.input = input_open_daemon(ctl, ctl->args + 1, &pipeline.cursor, TPD_WAIT);
	return pipeline_run(&pipeline);
}

const struct command command_forward = {
	"forward", "DEST [SUB]... [OPTION]...",
	"Send records to a log collector or a fleet's broker",
	"DEST is unix:PATH, tcp://HOST:PORT, journal: or nats://HOST:PORT[,...]. Every\n"
	"record gains \"host\" and \"run\". Outages of the daemon and of DEST are waited out.\n\n"
	"  --cursor-file FILE  keep the position here, and go on from it the next "
	"time\n\n" NATS_HELP,
	run
};
