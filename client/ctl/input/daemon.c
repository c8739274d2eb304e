/* Configured subscriptions of the local daemon. The library reconnects and resumes by itself. */

#include "ctl/base/wait.h"
#include "ctl/input/input.h"
#include "ctl/input/restart_gap.h"
#include "ctl/net/request.h"

/* A reader that comes back to wait within this time has not been held up by its sink. */
#define PROMPT_NS (50 * NS_PER_MS)

struct daemon_input {
	struct input input;
	struct tpd_connection *connection;
	const struct ctl *ctl;
	bool down;

	/* The ends of this connection's restart gaps. The second is asked for at the first gap. */
	uint64_t gap_from_ns, gap_until_ns;
	json_object *gap_tree;
	struct tpd_record gap;
};

static const struct tpd_record *add_restart_times(struct daemon_input *self,
						  const struct tpd_record *gap)
{
	if (!self->gap_until_ns)
		self->gap_until_ns = restart_gap_ask_start(self->ctl, gap->run, &(bool){ false });
	json_object_put(self->gap_tree);
	self->gap_tree = must(json_tokener_parse(gap->json));
	restart_gap_set_times(self->gap_tree, self->gap_from_ns, self->gap_until_ns);
	self->gap = value_as_record(gap, self->gap_tree);
	return &self->gap;
}

static void follow_state(struct daemon_input *self, enum tpd_state state,
			 const struct tpd_record **record)
{
	struct input *input = &self->input;

	input->is_live &= !self->down;
	if (state == TPD_NEED_DATA && input->is_live)
		input->complete_ns = clock_wall_ns();
	if (state != TPD_OK)
		return;
	if ((*record)->type == TPD_HELLO) {
		input->is_live = true;
		self->gap_from_ns = input->complete_ns;
		self->gap_until_ns = 0;
	} else if ((*record)->type == TPD_BYE) {
		input->is_live = false;
	} else if (restart_gap_is(*record)) {
		*record = add_restart_times(self, *record);
	}
}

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
	follow_state(self, state, ret);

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
	int fd = tpd_connection_fd(((struct daemon_input *)input)->connection);
	bool is_prompt = clock_wall_ns() - input->complete_ns < PROMPT_NS;

	/* After a delay in the sink, nobody knows when the data that is waiting came. */
	if (wait_stop_signal() || (!is_prompt && wait_for(fd, POLLIN, 0)))
		return;
	wait_for(fd, POLLIN, deadline_ns);
	/* The socket was empty until now, so a daemon that has died was alive until now. */
	if (!wait_was_suspended() && input->is_live)
		input->complete_ns = clock_wall_ns();
}

static const char *daemon_cursor(struct input *input)
{
	return tpd_connection_cursor(((struct daemon_input *)input)->connection);
}

static int daemon_close(struct input *input)
{
	tpd_connection_close(((struct daemon_input *)input)->connection);
	json_object_put(((struct daemon_input *)input)->gap_tree);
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
		   { daemon_read, daemon_wait, daemon_close, .cursor = daemon_cursor,
		     .complete_ns = cursor->complete_ns },
		   .connection = connection, .ctl = ctl);
}
