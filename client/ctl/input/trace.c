/*
 * A subscription that lasts as long as this connection. When the time is up, the command ends or a
 * signal comes, this sends `untrace` and reads on until every ledger is complete.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "ctl/base/output.h"
#include "ctl/base/wait.h"
#include "ctl/input/child.h"
#include "ctl/input/input.h"
#include "ctl/input/unit_names.h"
#include "ctl/net/request.h"

/* In a flood the socket is never empty, so the end is also checked for after this many records. */
#define RECORDS_PER_CHECK 1024

struct trace_input {
	struct input input;
	struct tpd_connection *connection;
	struct child child;
	bool has_command;
	bool wants_unended; /* It has --until, and its connection works. */
	json_object *hello_tree;
	struct tpd_record hello;
	uint64_t reads, deadline_ns;
	bool ending;             /* `untrace` was sent */
	json_object *final_seqs; /* from its reply */
	bool behind;             /* some ledger has not reached them */
};

static void end_if_due(struct trace_input *self)
{
	bool over = self->has_command ? child_has_ended(&self->child) : wait_stop_signal();

	if (self->ending || (!over && clock_mono_ns() < self->deadline_ns))
		return;
	/* If this fails, the next read finds the connection closed. */
	tpd_connection_request(self->connection, "untrace", NULL);
	self->ending = true;
	self->deadline_ns = WAIT_FOREVER;
}

static void compare_ledger(const struct tpd_ledger *ledger, void *userdata)
{
	struct trace_input *self = userdata;

	self->behind |= ledger->next_seq <
			value_uint64(value_member(self->final_seqs, ledger->sub), "next_seq");
}

/* The reply to `untrace` can overtake the last records. */
static bool is_complete(struct trace_input *self)
{
	self->behind = !self->final_seqs;
	if (self->final_seqs)
		tpd_connection_ledgers(self->connection, compare_ledger, self);
	return !self->behind;
}

static void report_unended(json_object *traces)
{
	uint64_t count = 0;

	MEMBERS_EACH(trace, traces)
		count += value_uint64(MEMBER_VALUE(trace), "unended");
	if (count)
		notify("%" PRIu64 " start%s found no end", count, count == 1 ? "" : "s");
}

static enum tpd_state trace_read(struct input *input, const struct tpd_record **ret)
{
	struct trace_input *self = (struct trace_input *)input;

	*ret = &self->hello;
	if (++self->reads == 1)
		return TPD_OK;
	/* The command starts only now, so that the hello comes before the command's own output. */
	if (self->reads == 2 && output_flush() == 0)
		child_release(&self->child);
	if (self->reads % RECORDS_PER_CHECK == 0)
		end_if_due(self);
	if (is_complete(self))
		return TPD_END;

	enum tpd_state state = tpd_connection_read(self->connection, ret);

	if (state == TPD_ERROR || state == TPD_END) {
		self->wants_unended = false;
		notify("%s", state == TPD_END ? "the daemon ended the trace"
					      : tpd_connection_error(self->connection));
		return TPD_ERROR;
	}
	if (state == TPD_OK)
		input_explain_feedback(*ret);
	if (state != TPD_OK || ((*ret)->type != TPD_REPLY && (*ret)->type != TPD_REFUSAL))
		return state;

	OWNED *answer = json_tokener_parse((*ret)->json);

	self->final_seqs = json_object_get(value_at(answer, "result.subscriptions"));
	if (self->final_seqs)
		return trace_read(input, ret);
	notify("cannot end the trace: %s", value_string(answer, "message"));
	return TPD_ERROR;
}

static void trace_wait(struct input *input, uint64_t deadline_ns)
{
	struct trace_input *self = (struct trace_input *)input;

	end_if_due(self);
	wait_for(tpd_connection_fd(self->connection), POLLIN, MIN(deadline_ns, self->deadline_ns));
}

static int trace_close(struct input *input)
{
	struct trace_input *self = (struct trace_input *)input;
	OWNED *reply = NULL;

	/* After --count, the trace has not been ended yet. */
	if (self->wants_unended && !self->ending && !output_broken())
		request_call(self->connection, "untrace", NULL, &reply);
	report_unended(self->final_seqs ?: value_at(reply, "result.subscriptions"));
	tpd_connection_close(self->connection);
	json_object_put(self->hello_tree);
	json_object_put(self->final_seqs);
	child_finish(&self->child);
	return self->child.status;
}

/* The command was forked before this, and keeps the original standard output. */
static int redirect_output(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
		return fail("cannot write to %s: %m", path);
	close(fd);
	return 0;
}

/* A unit or cgroup may appear later, so the daemon waits for it. But it may also be misspelt. */
static void warn_if_waiting(const struct ctl *ctl, json_object *params, json_object *traces)
{
	const char *unit = value_string(params, "unit"), *cgroup = value_string(params, "cgroup");

	if (!unit[0] && !cgroup[0] && !value_at(params, "config"))
		return;

	OWNED *status = request_status(ctl);
	bool waiting = false;

	MEMBERS_EACH(trace, traces) {
		json_object *sub =
			value_member(value_at(status, "subscriptions"), MEMBER_NAME(trace));

		waiting |= strcmp(value_string(sub, "state"), "waiting") == 0;
	}

	CLEANUP(freep) char *nearest = waiting && unit[0] ? unit_names_nearest(unit) : NULL;

	if (nearest)
		notify("there is no unit '%s'; did you mean '%s'? Nothing is traced until it "
		       "starts",
		       unit, nearest);
	else if (waiting && unit[0])
		notify("the unit '%s' is not running; nothing is traced until it starts", unit);
	else if (waiting && cgroup[0])
		notify("there is no cgroup '%s'; nothing is traced until it appears", cgroup);
	else if (waiting)
		notify("a subscription of the recipe waits for something that is not there");
}

static void explain_path_pointer(json_object *traces)
{
	MEMBERS_EACH(trace, traces) {
		const char *field = value_string(MEMBER_VALUE(trace), "path_pointer");

		if (field[0]) {
			notify("this kernel gives %s only as a pointer; for its text, add --fetch "
			       "'str(%s) as path'",
			       field, field);
			return;
		}
	}
}

static int start(struct trace_input *self, const struct ctl *ctl,
		 const struct trace_options *options)
{
	OWNED *reply = NULL;

	if (options->command) {
		if (child_hold(&self->child, options->command))
			return EXIT_FAILURE;
		value_set(options->params, "pid", json_object_new_int(self->child.pid));
		value_set(options->params, "from_exec", json_object_new_boolean(true));
	}
	wait_catch_signals();
	if (request_connect(ctl, &self->connection, &self->hello_tree) ||
	    request_call(self->connection, "trace", options->params, &reply) ||
	    (options->output && redirect_output(options->output)))
		return EXIT_FAILURE;
	wait_watch_output();
	warn_if_waiting(ctl, options->params, value_at(reply, "result.subscriptions"));
	explain_path_pointer(value_at(reply, "result.subscriptions"));

	/* As with `tail`, the first record is a hello that says where the ledgers start. */
	value_set(self->hello_tree, "subscriptions",
		  json_object_get(value_at(reply, "result.subscriptions")));
	self->hello =
		value_as_record(&(struct tpd_record){ TPD_HELLO, .host = "", .run = "", .sub = "" },
				self->hello_tree);
	self->wants_unended = value_member(options->params, "until");
	self->deadline_ns = wait_deadline(options->duration_ns);
	return 0;
}

struct input *input_open_trace(const struct ctl *ctl, const struct trace_options *options)
{
	struct trace_input *self =
		NEW(struct trace_input, { trace_read, trace_wait, .close = trace_close },
		    .has_command = options->command);

	if (start(self, ctl, options) == 0)
		return &self->input;
	trace_close(&self->input);
	free(self);
	return NULL;
}
