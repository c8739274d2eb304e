#include "ctl/input/input.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

#include "ctl/base/wait.h"
#include "ctl/net/request.h"

struct daemon_input {
	struct input input;
	struct tpd_connection *connection;
	bool down;
};

char *input_describe_check(const struct tpd_record *record)
{
	CLEANUP(freep)
	char *name = xasprintf("%s%s%s", record->host, *record->host ? " " : "", record->sub);

	switch (record->check) {
	case TPD_AFTER_HOLE:
		return xasprintf("%s: seq %" PRIu64 " to %" PRIu64
				 " skipped, with no loss reported",
				 name, record->expected_seq, record->seq - 1);
	case TPD_FILLS_HOLE:
		return xasprintf("%s: seq %" PRIu64 " comes behind its successors", name,
				 record->seq);
	case TPD_REPEAT:
		return xasprintf("%s: seq %" PRIu64 " is repeated", name, record->seq);
	default:
		return xasprintf("%s: seq %" PRIu64 " is older than the event before it, and not "
				 "marked late",
				 name, record->seq);
	}
}

static bool follows_nothing(const struct tpd_record *hello)
{
	const char *starts;

	return tpd_record_json(hello, "subscriptions", &starts) == (int)strlen("{}");
}

static enum tpd_state daemon_read(struct input *input, const struct tpd_record **ret)
{
	struct daemon_input *daemon = (struct daemon_input *)input;
	enum tpd_state state = tpd_connection_read(daemon->connection, ret);
	const char *error = tpd_connection_error(daemon->connection);

	if (state == TPD_ERROR)
		fail("%s", error);
	else if (error && !daemon->down)
		notify("waiting for the daemon: %s", error);
	else if (!error && daemon->down)
		notify("connected to the daemon");
	daemon->down = error;

	if (state == TPD_OK && (*ret)->type == TPD_HELLO && follows_nothing(*ret))
		notify("no subscription matches yet; 'tracepointctl status' lists them");
	if (state == TPD_OK && (*ret)->check != TPD_IN_ORDER) {
		CLEANUP(freep) char *fault = input_describe_check(*ret);

		notify("%s", fault);
	}
	return state;
}

static void daemon_wait(struct input *input, uint64_t deadline_ns)
{
	wait_for(tpd_connection_fd(((struct daemon_input *)input)->connection), POLLIN,
		 deadline_ns);
}

static const char *daemon_cursor(struct input *input)
{
	return tpd_connection_cursor(((struct daemon_input *)input)->connection);
}

static int daemon_close(struct input *input)
{
	tpd_connection_close(((struct daemon_input *)input)->connection);
	free(input);
	return 0;
}

int input_open_daemon(const struct ctl *ctl, char **subs, const struct cursor_file *cursor,
		      unsigned flags, struct input **ret)
{
	struct tpd_connection *connection;
	int status = request_open(ctl, &connection);

	if (status)
		return status;

	int r = tpd_connection_subscribe(connection, (const char *const *)subs, cursor->text,
					 flags);

	if (r < 0) {
		tpd_connection_close(connection);
		return r == -ENOMEM ? fail("out of memory")
				    : cursor_file_reject(cursor, r == -EPROTONOSUPPORT);
	}

	struct daemon_input *daemon = must(calloc(1, sizeof(*daemon)));

	daemon->input = (struct input){ daemon_read, daemon_wait, daemon_cursor, daemon_close };
	daemon->connection = connection;
	*ret = &daemon->input;
	return 0;
}
