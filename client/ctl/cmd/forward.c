#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/net/address.h"

#define BATCH_DELAY_NS (200 * NS_PER_MS)

/* Checks the options that only OTLP or NATS take. */
static void check_network_options(struct destination *destination)
{
	const struct ctl *ctl = destination->ctl;

	destination->nats.url = nats_is_url(destination->url) ? destination->url : NULL;
	destination->otlp.url = otlp_url(destination->url);
	if (destination->otlp.url) {
		destination->otlp.tls = destination->nats.tls;
		destination->nats.tls = (struct tls_config){ 0 };
	}
	nats_config_check(ctl, &destination->nats);
	otlp_config_check(ctl, &destination->otlp);
	if (destination->nats_batch && !destination->nats.url)
		usage_error(ctl, "--nats-batch needs a nats:// address");
	if (destination->nats_compression && !destination->nats_batch)
		usage_error(ctl, "--nats-compression needs --nats-batch");
	args_choose(ctl, "nats-compression", &destination->nats_compression, "none", "gzip");
	if (destination->nats_batch || destination->otlp.url)
		destination->batch_delay_ns = destination->batch_delay_ns ?: BATCH_DELAY_NS;
	else if (destination->batch_delay_ns)
		usage_error(ctl, "--batch-delay is only for OTLP and --nats-batch");
}

static int run(struct ctl *ctl)
{
	struct pipeline pipeline = { 0 };
	struct destination destination = { ctl, .cursor = &pipeline.cursor };
	const struct arg options[] = {
		{ "cursor-file", .text = &pipeline.cursor.path },
		{ "exit-on-bye", .flag = &pipeline.ends_at_bye },
		{ "exec-timeout", .duration_ns = &destination.exec_timeout_ns },
		{ "retain-size", .size_bytes = &destination.retain_bytes },
		{ "retain-time", .duration_ns = &destination.retain_ns },
		NATS_OPTIONS(destination.nats),
		{ "nats-batch", .flag = &destination.nats_batch },
		{ "nats-compression", .text = &destination.nats_compression },
		{ "batch-delay", .duration_ns = &destination.batch_delay_ns },
		OTLP_OPTIONS(destination.otlp),
		{ 0 },
	};

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = ANY_NUMBER });
	pipeline.destination = destination.url = ctl->args[0];
	check_network_options(&destination);
	if (destination.exec_timeout_ns && !address_after(destination.url, "exec:"))
		usage_error(ctl, "--exec-timeout is only for exec:PROGRAM");
	if ((destination.retain_bytes || destination.retain_ns) &&
	    !address_after(destination.url, "history:"))
		usage_error(ctl, "--retain-size and --retain-time are only for history:DIR");
	wait_catch_signals();
	pipeline.sink = sink_open_destination(&destination);
	if (pipeline.sink && cursor_file_load(&pipeline.cursor) == 0)
		pipeline.input = input_open_daemon(
			ctl, ctl->args + 1, &pipeline.cursor,
			TPD_WAIT | (pipeline.sink->starts_at_oldest ? TPD_FROM_OLDEST : 0));
	return pipeline_run(&pipeline);
}

const struct command command_forward = {
	"forward", "DEST [SUB]... [OPTION]...",
	"Send records to a log collector or a fleet's broker",
	"DEST is unix:PATH, tcp://HOST:PORT, journal:, nats://HOST:PORT[,...], or for\n"
	"OpenTelemetry, otlp+http://HOST:PORT[/PATH] or the same with otlp+https. Every\n"
	"record gains \"host\" and \"run\". Outages of the daemon and of DEST are waited out.\n"
	"exec:PROGRAM runs it for each event or summary, with the record on standard input.\n"
	"history:DIR stores records for the command 'history'.\n\n"
	"  --retain-size SIZE  the most that a history takes (default: 1G)\n"
	"  --retain-time TIME  how long it keeps a record (default: 30d)\n"
	"  --exec-timeout TIME kill a run of PROGRAM after this time (default: 30s)\n"
	"  --exit-on-bye       exit when the daemon shuts down, and do not wait for it\n"
	"  --cursor-file FILE  keep the position here, and go on from it the next "
	"time\n"
	"  --batch-delay TIME  for OTLP and --nats-batch, the longest that a record waits\n"
	"                      for others (default: 200ms)\n\n" NATS_HELP
	"  --nats-batch               put many records in a message, for far higher "
	"rates\n"
	"  --nats-compression none|gzip\n"
	"                             for those messages\n\n" OTLP_HELP,
	run
};
