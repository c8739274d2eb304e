#include "ctl/base/args.h"
#include "ctl/base/output.h"
#include "ctl/base/units.h"
#include "ctl/base/value.h"
#include "ctl/base/wait.h"
#include "ctl/input/nats.h"

/* In a flood the source never runs dry, so the cursor is also offered after this many records. */
#define RECORDS_PER_CHECKPOINT 16384

struct tail {
	const struct ctl *ctl;
	struct input *input;
	struct cursor_file cursor;
	uint64_t wanted;    /* events and summaries still to print */
	uint64_t end_ns;    /* of --duration, or WAIT_FOREVER */
	uint64_t cutoff_ns; /* while not 0, records from before this time are passed over */
};

/* The ledgers that a hello announces start at records which --since then leaves out. */
static void print_hello_without_starts(const struct ctl *ctl, const struct tpd_record *record)
{
	OWNED *hello = must(json_tokener_parse(record->json));
	const char *json;

	value_set(hello, "subscriptions", json_object_new_object());
	json = value_json(hello);
	output_record(ctl, &(struct tpd_record){ TPD_HELLO, .json = json, .length = strlen(json),
						 .sub = "" });
}

/* Only a leading part is left out, so that what is printed has ledgers without holes. */
static bool is_before_cutoff(struct tail *tail, const struct tpd_record *record)
{
	char time[64];
	uint64_t ns;

	if (tpd_record_string(record, "time", time, sizeof(time)) < 0 ||
	    !clock_parse_rfc3339(time, &ns))
		return false;
	if (ns < tail->cutoff_ns)
		return true;
	if (record->count > 0)
		tail->cutoff_ns = 0;
	return false;
}

static void take(struct tail *tail, const struct tpd_record *record)
{
	if (tail->cutoff_ns && record->type == TPD_HELLO && tail->ctl->json) {
		print_hello_without_starts(tail->ctl, record);
	} else if (!tail->cutoff_ns || !is_before_cutoff(tail, record)) {
		output_record(tail->ctl, record);
		tail->wanted -= record->type == TPD_EVENT || record->type == TPD_SUMMARY;
	}
}

/* The cursor never passes a record that has not been written. */
static int checkpoint(struct tail *tail)
{
	int status = output_flush();

	if (status || output_broken() || !tail->cursor.path)
		return status;
	return cursor_file_advance(&tail->cursor, tail->input->cursor(tail->input));
}

static int follow(struct tail *tail)
{
	const struct tpd_record *record;
	enum tpd_state state = TPD_OK;
	int status = 0;

	for (unsigned turn = 1; tail->wanted && !wait_stop_signal() && !output_broken(); turn++) {
		state = tail->input->read(tail->input, &record);
		if (state == TPD_OK)
			take(tail, record);
		else if (state != TPD_NEED_DATA)
			break;
		if (state == TPD_OK && turn % RECORDS_PER_CHECKPOINT != 0)
			continue;
		status = checkpoint(tail);
		if (status)
			return status;
		if (clock_mono_ns() >= tail->end_ns)
			break;
		if (state == TPD_NEED_DATA && !output_broken())
			tail->input->wait(tail->input,
					  MIN(tail->end_ns, cursor_file_due_ns(&tail->cursor)));
	}
	status = checkpoint(tail);
	return state == TPD_ERROR ? EXIT_FAILURE : status;
}

static int open_source(struct tail *tail, const struct nats_config *nats, uint64_t since_ns)
{
	uint64_t now_ns = clock_wall_ns(), start_ns = 0;

	/* A cursor knows better where to go on, so that one command line serves every start. */
	if (since_ns && !tail->cursor.text)
		start_ns = since_ns < now_ns ? now_ns - since_ns : 1;
	if (nats->url)
		return input_open_nats(nats, tail->ctl->args, &tail->cursor, start_ns,
				       &tail->input);
	tail->cutoff_ns = start_ns;
	return input_open_daemon(tail->ctl, tail->ctl->args, &tail->cursor,
				 start_ns ? TPD_FROM_OLDEST : 0, &tail->input);
}

static int run(struct ctl *ctl)
{
	struct tail tail = { .ctl = ctl, .wanted = UINT64_MAX };
	struct nats_config nats = { 0 };
	uint64_t since_ns = 0, duration_ns = 0;
	const struct arg options[] = {
		{ "count", .number = &tail.wanted },
		{ "duration", .duration_ns = &duration_ns },
		{ "since", .duration_ns = &since_ns },
		{ "cursor-file", .text = &tail.cursor.path },
		{ "from", .text = &nats.url },
		NATS_OPTIONS(nats),
		{ 0 },
	};
	int status = args_parse(ctl, &(struct syntax){ options, .max_operands = ANY_NUMBER });

	if (!status)
		status = nats_config_check(ctl, &nats);
	if (status)
		return status;

	wait_catch_signals();
	wait_watch_output();
	status = cursor_file_load(&tail.cursor);
	if (!status)
		status = open_source(&tail, &nats, since_ns);
	if (!status) {
		tail.end_ns = duration_ns ? clock_mono_ns() + duration_ns : WAIT_FOREVER;
		status = follow(&tail);
		status |= tail.input->close(tail.input);
	}
	return cursor_file_close(&tail.cursor) | status;
}

const struct command command_tail = {
	"tail", "[SUB]... [OPTION]...", "Follow subscriptions, across restarts of the daemon",
	"SUB is a name or a glob; without one, all subscriptions are followed.\n\n"
	"  --count N           stop after N events or summaries\n"
	"  --duration TIME     stop after this time (10s, 5m)\n"
	"  --since TIME        start this far back (30s, 5m, 2h), as far as is still held\n"
	"  --cursor-file FILE  keep the position here, and go on from it the next time\n"
	"  --from nats://HOST:PORT[,...]\n"
	"                      read every host of a fleet, not the local daemon\n\n" NATS_HELP,
	run
};
