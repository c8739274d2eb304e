#include "server/server.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/loop.h"
#include "server/listeners.h"
#include "server/methods.h"
#include "server/visible_subs.h"

#define ACCEPTS_PER_TURN 16
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

struct listener {
	struct server *server;
	enum socket_kind kind;
	struct event *readable, *accept_timer;
};

struct server {
	struct clients clients;
	struct listeners listeners;
	struct listener accepting[SOCKET_KINDS];
	struct settings settings;
	struct identity identity;
	int spare_fd; /* given up to tell a client that no other is left */
	uint64_t warned_ns;
	void (*stopped)(void *userdata);
	void *userdata;
};

DEFINE_CLEANUP(struct server *, server_free);

static void on_request(struct client *client, const char *line, size_t length)
{
	struct server *server = CONTAINER_OF(client->clients, struct server, clients);
	struct call *call = call_new(client, &server->identity);

	if (call)
		methods_dispatch(call, line, length);
	else
		client->reader.own.failed = true;
}

static void on_closed(struct clients *clients)
{
	struct server *server = CONTAINER_OF(clients, struct server, clients);

	if (!clients->count && server->stopped)
		TAKE(server->stopped)(server->userdata);
}

static void greet(struct server *server, int fd, enum socket_kind kind)
{
	struct client *client = client_new(&server->clients, fd, kind == SOCKET_API);
	struct channel_registry *registry = engine_registry(server->clients.engine);

	if (!client)
		return;

	struct text *out = &client->reader.own;

	peer_set_admin(&client->peer, server->settings.admin_group);
	text_puts(out, "{\"type\":\"hello\",");
	identity_put_members(&server->identity, out);
	text_puts(out, ",");
	if (kind == SOCKET_API) {
		visible_subs_put_visible(registry, &client->peer.creds, out);
	} else {
		out->failed |=
			registry_subscribe(registry, &client->reader, &(struct strv){ 0 }) < 0;
		visible_subs_put_followed(&client->reader, out);
	}
	text_puts(out, "}\n");
	client_wake(client);
}

/* fd may be -1. A client that knocks again and again must not fill the log. */
static void refuse(struct server *server, int fd, const char *message)
{
	CLEANUP(text_clear) struct text line = { 0 };

	if (log_is_due(&server->warned_ns))
		log_warning("refusing connections: %s", message);
	client_put_error(&line, NULL, "too_many_clients", message);
	send(fd, line.data, line.length, MSG_NOSIGNAL);
	close_fd(&fd);
}

static int accept_one(const struct listener *listener)
{
	return accept4(listener->server->listeners.fds[listener->kind], NULL, NULL,
		       SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void take_spare(struct server *server)
{
	if (server->spare_fd < 0)
		server->spare_fd = open("/", O_PATH | O_CLOEXEC);
}

/* Returns whether the waiting connection could be taken off the queue. */
static bool refuse_without_descriptor(const struct listener *listener)
{
	struct server *server = listener->server;
	struct rlimit limit = { 0 };
	struct error err;

	close_fd(&server->spare_fd);

	int fd = accept_one(listener);
	bool is_gone = fd >= 0 || errno == EAGAIN;

	getrlimit(RLIMIT_NOFILE, &limit);
	error_set(&err, EMFILE,
		  "all %ju file descriptors are in use; raise the daemon's LimitNOFILE= (ulimit "
		  "-n), or close other clients",
		  (uintmax_t)limit.rlim_cur);
	if (fd >= 0 || !is_gone)
		refuse(server, fd, err.message);
	take_spare(server);
	return is_gone;
}

static void on_accept(int unused, short what, void *userdata)
{
	struct listener *listener = userdata;
	struct server *server = listener->server;
	struct error err;

	take_spare(server);
	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		bool is_full = server->clients.count >= server->settings.max_clients;

		if (is_full && i > 0)
			break;

		int fd = accept_one(listener);

		if (fd >= 0 && is_full) {
			error_set(&err, EBUSY,
				  "the limit of %zu clients is reached; raise max_clients, or "
				  "close others",
				  server->settings.max_clients);
			refuse(server, fd, err.message);
		} else if (fd >= 0) {
			greet(server, fd, listener->kind);
		} else if (errno == EAGAIN ||
			   (errno == EMFILE && refuse_without_descriptor(listener))) {
			break;
		} else if (errno != ECONNABORTED) {
			loop_timer_set(listener->accept_timer, ACCEPT_PAUSE_NS);
			return;
		}
	}
	event_add(listener->readable, NULL);
}

/* The answer waits for the rest of this turn, in which a client may give up its place. */
static void on_readable(int fd, short what, void *userdata)
{
	loop_timer_soon(((struct listener *)userdata)->accept_timer);
}

static int configure(void *userdata, const struct settings *settings, struct error *err)
{
	struct server *server = userdata;

	if (!engine_status(server->clients.engine)->is_loaded ||
	    settings->socket_group != server->settings.socket_group) {
		int r = listeners_open(&server->listeners, settings->socket_group, err);
		if (r < 0)
			return r;
	}
	server->settings = *settings;
	LIST_EACH(struct client, client, &server->clients.all, link) {
		bool was_admin = client->peer.creds.is_admin;

		peer_set_admin(&client->peer, settings->admin_group);
		if (was_admin && !client->peer.creds.is_admin && client->has_traced)
			client_free(client);
		else if (was_admin != client->peer.creds.is_admin)
			registry_review(engine_registry(server->clients.engine), &client->reader);
	}
	return 0;
}

int server_new(struct event_base *base, struct engine *engine, const char *runtime_dir,
	       struct server **ret, struct error *err)
{
	CLEANUP(server_freep) struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_no_memory(err);
	server->clients =
		(struct clients){ engine, base, .on_request = on_request, .on_closed = on_closed };
	list_init(&server->clients.all);
	list_init(&server->clients.lookups);
	identity_init(&server->identity);
	server->spare_fd = -1;
	take_spare(server);

	int r = listeners_claim(&server->listeners, runtime_dir, err);
	if (r < 0)
		return r;
	if (request_budget_init(&server->clients.request_budget, base) < 0)
		return error_no_memory(err);
	engine_hooks(engine)->configure = configure;
	engine_hooks(engine)->configure_userdata = server;
	*ret = TAKE(server);
	return 0;
}

int server_start(struct server *server, struct error *err)
{
	for (enum socket_kind kind = 0; kind < SOCKET_KINDS; kind++) {
		struct event_base *base = server->clients.base;
		struct listener *listener = &server->accepting[kind];

		*listener = (struct listener){ server, kind,
					       event_new(base, server->listeners.fds[kind], EV_READ,
							 on_readable, listener),
					       evtimer_new(base, on_accept, listener) };
		if (!listener->readable || !listener->accept_timer ||
		    event_add(listener->readable, NULL) < 0)
			return error_no_memory(err);
	}
	return 0;
}

static void stop_listening(struct server *server)
{
	for (enum socket_kind kind = 0; kind < SOCKET_KINDS; kind++) {
		loop_event_free(TAKE(server->accepting[kind].readable));
		loop_event_free(TAKE(server->accepting[kind].accept_timer));
	}
	listeners_clear(&server->listeners);
}

void server_stop(struct server *server, void (*stopped)(void *userdata), void *userdata)
{
	stop_listening(server);
	server->stopped = stopped;
	server->userdata = userdata;
	LIST_EACH(struct client, client, &server->clients.all, link)
		client_dismiss(client, "shutdown");
	on_closed(&server->clients);
}

void server_free(struct server *server)
{
	if (!server)
		return;
	stop_listening(server);
	server->stopped = NULL;
	LIST_EACH(struct client, client, &server->clients.all, link)
		client_free(client);
	methods_drop_lookups(&server->clients);
	request_budget_clear(&server->clients.request_budget);
	close_fd(&server->spare_fd);
	free(server);
}
