/*
 * Takes a batch from the daemon, delivers it, and only then moves the cursor. While the destination
 * is away nothing more is read, so the daemon's backlog is the queue, and the daemon reports what
 * falls off its end.
 */
#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/input/input.h"
#include "ctl/net/backoff.h"
#include "ctl/sink/sink.h"

struct forward {
	const char *destination;
	struct input *input;
	struct sink *sink;
	struct cursor_file cursor;
	struct batch *batch;
};

/* Returns the state that ended the batch. */
static enum tpd_state fill(struct forward *forward)
{
	const struct tpd_record *record;
	enum tpd_state state;

	while ((state = forward->input->read(forward->input, &record)) == TPD_OK) {
		batch_add(forward->batch, record);
		/* The first hello is a batch of its own, so that the starting point can be saved.
		 */
		if (batch_is_full(forward->batch) ||
		    (forward->cursor.path && !forward->cursor.text))
			break;
	}
	return state;
}

/* Returns false if it was stopped first. */
static bool deliver(struct forward *forward)
{
	struct sink *sink = forward->sink;
	char reported[sizeof(sink->error)] = "";
	uint64_t pause_ns = 0;

	while (!sink->deliver(sink, forward->batch)) {
		if (strcmp(reported, sink->error) != 0)
			notify("waiting for %s: %s", forward->destination, sink->error);
		memcpy(reported, sink->error, sizeof(reported));
		for (uint64_t retry_ns = backoff_next_ns(&pause_ns); clock_mono_ns() < retry_ns;) {
			if (wait_stop_signal() || cursor_file_advance(&forward->cursor, NULL))
				return false;
			wait_for(-1, 0, MIN(retry_ns, cursor_file_due_ns(&forward->cursor)));
		}
	}
	if (reported[0])
		notify("delivering to %s", forward->destination);
	return true;
}

static int advance(struct forward *forward)
{
	if (!forward->cursor.path)
		return 0;
	return cursor_file_advance(&forward->cursor, forward->input->cursor(forward->input));
}

static int pump(struct forward *forward)
{
	int status = 0;

	while (!status && !wait_stop_signal()) {
		enum tpd_state state = fill(forward);

		if (!forward->cursor.text && (status = advance(forward)))
			break;
		if (forward->batch->count > 0 && !deliver(forward))
			return wait_stop_signal() ? 0 : EXIT_FAILURE;
		batch_clear(forward->batch);
		status = advance(forward);
		if (state == TPD_NEED_DATA && !status && !wait_stop_signal())
			forward->input->wait(forward->input, cursor_file_due_ns(&forward->cursor));
		else if (state == TPD_ERROR)
			return EXIT_FAILURE;
	}
	return status;
}

static int open_sink(const struct ctl *ctl, struct nats_config *nats, struct forward *forward)
{
	if (nats_is_url(forward->destination))
		nats->url = forward->destination;

	int status = nats_config_check(ctl, nats);

	if (status)
		return status;
	if (nats->url)
		return sink_open_nats(nats, &forward->sink);
	if (strcmp(forward->destination, "journal:") == 0)
		return sink_open_journal(&forward->sink);
	return sink_open_socket(ctl, forward->destination, &forward->sink);
}

static int run(struct ctl *ctl)
{
	CLEANUP(freep) struct batch *batch = must(calloc(1, sizeof(*batch)));
	struct forward forward = { .batch = batch };
	struct nats_config nats = { 0 };
	const struct arg options[] = {
		{ "cursor-file", .text = &forward.cursor.path },
		NATS_OPTIONS(nats),
		{ 0 },
	};
	int status = args_parse(
		ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = ANY_NUMBER });

	if (status)
		return status;
	wait_catch_signals();
	forward.destination = ctl->args[0];
	status = open_sink(ctl, &nats, &forward);
	if (!status)
		status = cursor_file_load(&forward.cursor);
	if (!status)
		status = input_open_daemon(ctl, ctl->args + 1, &forward.cursor, TPD_WAIT,
					   &forward.input);
	if (!status) {
		status = pump(&forward);
		forward.input->close(forward.input);
	}
	status |= cursor_file_close(&forward.cursor);
	if (forward.sink)
		forward.sink->close(forward.sink);
	batch_clear(batch);
	return status;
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
