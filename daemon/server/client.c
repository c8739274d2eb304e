#include "server/client.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "engine/engine.h"
#include "server/request.h"
#include "server/users.h"

#define READ_BYTES (4 * KIB)
#define STEPS_PER_TURN 16
/* No request is taken while more than this of earlier replies is unwritten. */
#define UNWRITTEN_MAX_BYTES (4 * KIB)
/* A dismissed client is waited for while it keeps reading, within these. */
#define STALL_NS (250 * NS_PER_MS)
#define DISMISSAL_NS (5 * NS_PER_S)

static ssize_t send_parts(void *userdata, const struct iovec *parts, int count)
{
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = count };
	ssize_t sent = sendmsg(((struct client *)userdata)->fd, &message, MSG_NOSIGNAL);

	return sent < 0 ? -errno : sent;
}

void client_wake(struct client *client)
{
	loop_timer_soon(client->turn);
}

static void note_peer_closed(struct client *client)
{
	if (!client->peer_closed)
		client_wake(client);
	client->peer_closed = client->may_read = true;
	reader_clear(&client->reader);
}

void client_cut_off(struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
	note_peer_closed(client);
}

static bool has_streams(const struct client *client)
{
	return client->reader.notices || client->reader.cursor_count;
}

/* Returns whether all was written. Waiting for room only while blocked saves a wake-up a write. */
static bool write_output(struct client *client)
{
	int r = client->peer_closed ? -EPIPE : reader_write(&client->reader, send_parts, client);

	if (r == -EAGAIN && event_add(client->writable, NULL) < 0)
		r = -ENOMEM;
	if (r == -EPIPE)
		note_peer_closed(client);
	else if (r < 0 && r != -EAGAIN)
		client_cut_off(client);
	else if (r > 0)
		client_wake(client);
	return r == 0 || client->peer_closed;
}

static void on_ready(struct reader *reader)
{
	struct client *client = CONTAINER_OF(reader, struct client, reader);

	if (write_output(client) && client->input_ended && !has_streams(client))
		client_wake(client);
}

static void read_input(struct client *client)
{
	struct text *input = &client->input;
	char buffer[READ_BYTES];
	ssize_t size = read(client->fd, buffer, sizeof(buffer));

	if (size <= 0) {
		client->input_ended = size == 0 || errno != EAGAIN;
		client->may_read = false;
	}
	if (size <= 0 || !client->takes_requests || client->bye)
		return;
	if (client->input_used) {
		memmove(input->data, input->data + client->input_used,
			input->length - client->input_used);
		text_commit(input, input->data + input->length - client->input_used);
		client->input_used = 0;
	}
	text_append(input, buffer, size);
}

void client_put_error(struct text *out, const char *id, const char *error, const char *message)
{
	text_printf(out,
		    "{\"type\":\"error\",%s%s%s\"error\":\"%s\",\"message\":", id ? "\"id\":" : "",
		    id ?: "", id ? "," : "", error);
	text_put_json(out, message);
	text_puts(out, "}\n");
}

/* Returns whether there was a whole line. The last one needs no newline. */
static bool take_request(struct client *client)
{
	size_t left = client->input.length - client->input_used;

	if (!left && !client->input.failed)
		return false;

	const char *line = client->input.data + client->input_used;
	const char *newline = left ? memchr(line, '\n', left) : NULL;
	size_t length = newline ? (size_t)(newline - line) : left;

	if (length > REQUEST_MAX_BYTES || client->input.failed) {
		client_put_error(&client->reader.own, NULL, "limit_exceeded",
				 "the request is longer than the limit of 64 KiB");
		client_expel(client);
		return true;
	}
	if (!newline && !client->input_ended)
		return false;

	uint64_t start_ns = clock_mono_ns();

	client->input_used += length + (newline != NULL);
	if (strspn(line, " \t\r") < length)
		client->clients->on_request(client, line, length);
	request_budget_spend(&client->clients->request_budget, clock_mono_ns() - start_ns);
	return true;
}

static bool may_take_request(const struct client *client)
{
	return !client->waiter && !engine_status(client->clients->engine)->is_stopping &&
	       client->reader.own.length <= UNWRITTEN_MAX_BYTES;
}

/* Returns whether it used up its turn. */
static bool take_input(struct client *client)
{
	for (int step = 0; step < STEPS_PER_TURN; step++) {
		bool discards = !client->takes_requests || client->bye;

		if (!discards && (!may_take_request(client) || !request_budget_admits(client)))
			return false;
		if (!discards && take_request(client))
			continue;
		if (client->input_used == client->input.length || discards) {
			text_clear(&client->input);
			client->input_used = 0;
		}
		if (!client->may_read || client->input_ended)
			return false;
		read_input(client);
	}
	return true;
}

static void say_bye(struct client *client)
{
	reader_unsubscribe(&client->reader);
	text_printf(&client->reader.own, "{\"type\":\"bye\",\"reason\":\"%s\"}\n", client->bye);
	client->said_bye = true;
}

static bool has_hung_up(const struct client *client)
{
	struct pollfd state = { .fd = client->fd };

	return poll(&state, 1, 0) > 0;
}

/* A client that has only closed its sending side goes on receiving, while anything can still come.
 */
static bool is_finished(struct client *client, bool all_written)
{
	bool has_requests = client->input_used < client->input.length && !client->bye;

	if (!client->input_ended)
		return false;
	if (!client->peer_closed && has_hung_up(client))
		note_peer_closed(client);
	/* Its request keeps its place even if it has gone, so max_clients bounds those under way.
	 */
	if (has_requests || client->waiter)
		return false;
	return client->peer_closed || (all_written && !has_streams(client));
}

void client_take_turn(struct client *client)
{
	bool was_full = !may_take_request(client);
	bool has_more = take_input(client);

	was_full |= !may_take_request(client);

	bool all_written = write_output(client);

	if (all_written && client->bye && !client->said_bye) {
		say_bye(client);
		all_written = write_output(client);
	}
	/* Closing with input unread would reset the connection before the peer has read why. */
	if (all_written && client->said_bye)
		shutdown(client->fd, SHUT_WR);
	engine_note_reader_progress(client->clients->engine);

	if (is_finished(client, all_written) ||
	    (all_written && client->said_bye &&
	     engine_status(client->clients->engine)->is_stopping))
		client_free(client);
	else if (has_more || (was_full && may_take_request(client)))
		client_wake(client);
}

static void on_event(int fd, short what, void *userdata)
{
	struct client *client = userdata;

	client->may_read |= what & EV_READ;
	client_take_turn(client);
}

/* Makes room in the socket for the end of its ledgers, so that even a stalled reader adds up. */
static void close_stalled(struct client *client)
{
	int size = 0;

	getsockopt(client->fd, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){ sizeof(size) });
	setsockopt(client->fd, SOL_SOCKET, SO_SNDBUF, &size,
		   sizeof(size)); /* the kernel doubles it */
	reader_skip_all(&client->reader);
	if (write_output(client) && !client->said_bye) {
		say_bye(client);
		write_output(client);
	}
	client_free(client);
}

static void on_deadline(int fd, short what, void *userdata)
{
	struct client *client = userdata;
	uint64_t now_ns = clock_mono_ns();

	if (now_ns - client->reader.progress_ns < STALL_NS &&
	    now_ns - client->dismissed_ns < DISMISSAL_NS)
		loop_timer_set(client->deadline, STALL_NS);
	else
		close_stalled(client);
}

void client_dismiss(struct client *client, const char *reason)
{
	if (client->bye)
		return;
	client->bye = reason;
	client->dismissed_ns = clock_mono_ns();
	loop_timer_set(client->deadline, STALL_NS);
	client_wake(client);
}

void client_expel(struct client *client)
{
	reader_unsubscribe(&client->reader);
	client_dismiss(client, "limit");
}

void client_evict(struct client *client)
{
	client->bye = client->bye ?: "limit";
	close_stalled(client);
}

struct client *client_new(struct clients *clients, int fd, struct peer *peer, bool takes_requests)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		close(fd);
		peer_clear(peer);
		return NULL;
	}
	client->clients = clients;
	client->serial = ++clients->last_serial;
	client->fd = fd;
	client->peer = *peer;
	client->takes_requests = takes_requests;
	reader_init(&client->reader, &engine_registry(clients->engine)->timeline,
		    &client->peer.creds, on_ready);
	client->reader.pid = peer->pid;
	client->reader.uid = peer->uid;
	client->reader.fd = fd;
	list_append(&clients->all, &client->link);
	list_init(&client->deferred_link);
	clients->count++;

	/* Edge-triggered, so that an ended input or a waiting request does not make it spin. */
	client->readable =
		event_new(clients->base, fd, EV_READ | EV_ET | EV_PERSIST, on_event, client);
	client->writable = event_new(clients->base, fd, EV_WRITE | EV_ET, on_event, client);
	client->turn = evtimer_new(clients->base, on_event, client);
	client->deadline = evtimer_new(clients->base, on_deadline, client);
	if (!client->readable || !client->writable || !client->turn || !client->deadline ||
	    event_add(client->readable, NULL) < 0 || users_add(client) < 0)
		client_free(TAKE(client));
	return client;
}

void client_free(struct client *client)
{
	struct clients *clients = client->clients;

	if (client->waiter)
		*client->waiter = NULL;
	if (client->has_traced)
		engine_submit(clients->engine,
			      &(struct engine_request){ ENGINE_UNTRACE,
							.tracer.serial = client->serial });
	loop_event_free(client->readable);
	loop_event_free(client->writable);
	loop_event_free(client->turn);
	loop_event_free(client->deadline);
	close(client->fd);
	reader_clear(&client->reader);
	text_clear(&client->input);
	users_remove(client);
	peer_clear(&client->peer);
	list_remove(&client->link);
	list_remove(&client->deferred_link);
	free(client);
	clients->count--;
	clients->on_closed(clients);
}
