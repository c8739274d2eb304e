#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "ctl/base/args.h"
#include "ctl/base/output.h"
#include "ctl/base/units.h"
#include "ctl/base/wait.h"
#include "ctl/cmd/recipe.h"
#include "ctl/input/child.h"
#include "ctl/net/request.h"

/* In a flood the socket never runs dry, so the end is also looked for after this many records. */
#define RECORDS_PER_LOOK 1024

struct trace {
	struct ctl *ctl;
	json_object *params;
	const char *recipe, *output;
	char **command;
	uint64_t wanted, duration_ns;

	struct child child;
	struct tpd_connection *connection;
	uint64_t deadline_ns;
	bool ending;             /* `untrace` was sent */
	json_object *final_seqs; /* from its reply */
	bool behind;             /* some ledger has not reached them */
};

static void append(json_object *params, const char *key, const char *text)
{
	if (!value_member(params, key))
		value_set(params, key, json_object_new_array());
	json_object_array_add(value_member(params, key), must(json_object_new_string(text)));
}

/* The daemon knows the keys and their values; only repeats have to be settled here. */
static int take_key(const char *name, const char *value, void *userdata)
{
	struct trace *trace = userdata;
	CLEANUP(freep) char *key = must(strdup(name));

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (strcmp(key, "event") == 0 || strcmp(key, "redact") == 0)
		append(trace->params, key, value);
	else if (value_member(trace->params, key))
		return usage_error(trace->ctl, "--%s is given twice", name);
	else
		value_set_string(trace->params, key, value);
	return 0;
}

static int parse(struct trace *trace)
{
	struct ctl *ctl = trace->ctl;
	const struct arg options[] = {
		{ "recipe", .text = &trace->recipe },
		{ "output", .text = &trace->output },
		{ "count", .number = &trace->wanted },
		{ "duration", .duration_ns = &trace->duration_ns },
		{ 0 },
	};
	int status = args_parse(ctl, &(struct syntax){ options, .max_operands = ANY_NUMBER,
						       .other = take_key, .userdata = trace,
						       .rest = &trace->command });

	if (status)
		return status;
	for (char **event = ctl->args; *event; event++)
		append(trace->params, "event", *event);
	if (!trace->recipe && !value_member(trace->params, "event"))
		return usage_error(ctl, "name an event, or give --recipe");
	if (trace->command && !trace->command[0])
		return usage_error(ctl, "a command is missing after --");
	if (trace->command && value_member(trace->params, "pid"))
		return usage_error(ctl, "give either --pid or a command");
	if (!trace->recipe)
		return 0;

	CLEANUP(freep) char *config = NULL;

	status = recipe_read(trace->recipe, &config);
	if (!status)
		value_set_string(trace->params, "config", config);
	return status;
}

/* The command was forked before this, and keeps the original standard output. */
static int redirect_output(struct trace *trace)
{
	int fd = open(trace->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
		return fail("cannot write to %s: %m", trace->output);
	close(fd);
	return 0;
}

static int start(struct trace *trace)
{
	OWNED *hello = NULL;
	OWNED *reply = NULL;
	int status = request_connect(trace->ctl, &trace->connection, &hello);

	if (trace->command) {
		value_set(trace->params, "pid", json_object_new_int(trace->child.pid));
		value_set(trace->params, "from_exec", json_object_new_boolean(true));
	}
	if (!status)
		status = request_call(trace->connection, "trace", trace->params, &reply);
	if (!status && trace->output)
		status = redirect_output(trace);
	if (status)
		return status;

	/* As from `tail`, the first line says that the stream is live and where its ledgers start.
	 */
	value_set(hello, "subscriptions", json_object_get(value_at(reply, "result.subscriptions")));

	const char *json = value_json(hello);

	output_record(trace->ctl, &(struct tpd_record){ TPD_HELLO, .json = json,
							.length = strlen(json), .sub = "" });
	trace->deadline_ns =
		trace->duration_ns ? clock_mono_ns() + trace->duration_ns : WAIT_FOREVER;
	return output_flush();
}

static void end_if_due(struct trace *trace)
{
	bool over = trace->command ? child_has_ended(&trace->child) : wait_stop_signal();

	if (trace->ending || (!over && clock_mono_ns() < trace->deadline_ns))
		return;
	/* If this fails, the next read finds the connection closed. */
	tpd_connection_request(trace->connection, "untrace", NULL);
	trace->ending = true;
	trace->deadline_ns = WAIT_FOREVER;
}

static void compare_ledger(const struct tpd_ledger *ledger, void *userdata)
{
	struct trace *trace = userdata;

	if (ledger->next_seq <
	    value_uint64(value_member(trace->final_seqs, ledger->sub), "next_seq"))
		trace->behind = true;
}

/* The reply to `untrace` can overtake the last records. */
static bool is_complete(struct trace *trace)
{
	if (!trace->final_seqs)
		return false;
	trace->behind = false;
	tpd_connection_ledgers(trace->connection, compare_ledger, trace);
	return !trace->behind;
}

static int take(struct trace *trace, const struct tpd_record *record)
{
	if (record->type != TPD_REPLY && record->type != TPD_REFUSAL) {
		output_record(trace->ctl, record);
		trace->wanted -= record->type == TPD_EVENT || record->type == TPD_SUMMARY;
		return 0;
	}

	OWNED *answer = json_tokener_parse(record->json);

	trace->final_seqs = json_object_get(value_at(answer, "result.subscriptions"));
	return trace->final_seqs
		       ? 0
		       : fail("cannot end the trace: %s", value_string(answer, "message"));
}

static int follow(struct trace *trace)
{
	const struct tpd_record *record;
	int status = 0;

	for (unsigned turn = 1; !status && trace->wanted && !output_broken() && !is_complete(trace);
	     turn++) {
		enum tpd_state state = tpd_connection_read(trace->connection, &record);

		if (state == TPD_ERROR)
			return fail("%s", tpd_connection_error(trace->connection));
		if (state == TPD_END)
			return fail("the daemon ended the trace");
		status = state == TPD_OK ? take(trace, record) : output_flush();
		if (state == TPD_NEED_DATA || turn % RECORDS_PER_LOOK == 0)
			end_if_due(trace);
		if (state == TPD_NEED_DATA && !output_broken())
			wait_for(tpd_connection_fd(trace->connection), POLLIN, trace->deadline_ns);
	}
	return status;
}

static int trace_and_wait(struct trace *trace)
{
	wait_catch_signals();

	int status = start(trace);

	if (!status) {
		wait_watch_output();
		child_release(&trace->child);
		status = follow(trace);
	}
	tpd_connection_close(trace->connection);
	status |= output_flush();
	child_finish(&trace->child);
	return status ? status : trace->child.status;
}

static int run(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());
	struct trace trace = { .ctl = ctl, .params = params, .wanted = UINT64_MAX };
	int status = parse(&trace);

	if (trace.output && !ctl->format_chosen)
		ctl->json = true;
	if (!status && trace.command)
		status = child_hold(&trace.child, trace.command);
	if (!status)
		status = trace_and_wait(&trace);
	json_object_put(trace.final_seqs);
	return status;
}

const struct command command_trace = {
	"trace", "EVENT... [--KEY VALUE]... [-- COMMAND [ARGUMENT]...]",
	"Follow tracepoints now, with no change to the config",
	"With COMMAND, only that command and its children are traced, and the exit status\n"
	"is the command's. KEY is any key of a subscription; see tracepointd.conf(5):\n\n"
	"  what     --filter --fields --frequency --sample-every --max-rate\n"
	"  where    --pid --unit --cgroup --cpus\n"
	"  who      --context --subject --redact --stack\n"
	"  pairs    --until --until-filter --match --timeout --min-duration --keep\n"
	"  counts   --interval --by --sum --histogram\n"
	"  memory   --buffer --backlog\n\n"
	"  --recipe NAME    trace an installed recipe, or a file; keys given here win\n"
	"  --count N        stop after N events or summaries\n"
	"  --duration TIME  stop after this time (10s, 5m)\n"
	"  --output FILE    write the records here, apart from the command's output\n\n"
	"Examples:\n"
	"  tracepointctl trace sys_enter_openat --filter 'filename ~ \"/etc/*\"' -- id\n"
	"  tracepointctl trace sched_switch --interval 1s --by next_comm\n",
	run
};
