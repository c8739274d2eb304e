/* Configured subscriptions of the local daemon. The library reconnects and resumes by itself. */

#include "ctl/base/wait.h"
#include "ctl/input/input.h"
#include "ctl/net/request.h"

struct daemon_input {
	struct input input;
	struct tpd_connection *connection;
	bool down;
};

static bool follows_nothing(const struct tpd_record *hello)
{
	return tpd_record_json(hello, "subscriptions", &(const char *){ NULL }) ==
	       (int)strlen("{}");
}

static enum tpd_state daemon_read(struct input *input, const struct tpd_record **ret)
{
	struct daemon_input *self = (struct daemon_input *)input;

	if (wait_stop_signal())
		return TPD_END;

	enum tpd_state state = tpd_connection_read(self->connection, ret);
	const char *error = tpd_connection_error(self->connection);

	if (state == TPD_ERROR)
		notify("%s", error);
	else if (error && !self->down)
		notify("waiting for the daemon: %s", error);
	else if (!error && self->down)
		notify("connected to the daemon");
	self->down = error;

	if (state == TPD_OK && (*ret)->type == TPD_HELLO && follows_nothing(*ret))
		notify("no subscription matches yet; 'tracepointctl status' lists them");
	if (state == TPD_OK && (*ret)->check != TPD_IN_ORDER)
		notify("%s", input_describe_check(*ret));
	if (state == TPD_OK)
		input_explain_feedback(*ret);
	return state;
}

static void daemon_wait(struct input *input, uint64_t deadline_ns)
{
	if (!wait_stop_signal())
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
	return 0;
}

struct input *input_open_daemon(const struct ctl *ctl, char **subs,
				const struct cursor_file *cursor, unsigned flags)
{
	struct tpd_connection *connection;

	if (request_open(ctl, &connection))
		return NULL;

	int r = tpd_connection_subscribe(connection, (const char *const *)subs, cursor->text,
					 flags);

	if (r == -ENOMEM)
		must(NULL);
	if (r < 0) {
		tpd_connection_close(connection);
		cursor_file_reject(cursor, r == -EPROTONOSUPPORT);
		return NULL;
	}
	return NEW(struct daemon_input,
		   { daemon_read, daemon_wait, daemon_close, .cursor = daemon_cursor },
		   .connection = connection);
}
