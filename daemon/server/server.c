#include "server/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/loop.h"
#include "server/listeners.h"
#include "server/methods.h"
#include "server/users.h"
#include "server/visible_subs.h"

/* Refusing is cheap, and empties the listen queue for those behind. */
#define ACCEPTS_PER_TURN 128
#define GREETINGS_PER_TURN 16
/* One descriptor in this many is kept from readers, for admins and for reloads. */
#define DESCRIPTORS_RESERVED_SHARE 4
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
	int spare_fd; /* given up to accept a connection when no other is left */
	uint64_t warned_ns, evicted_ns;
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

static void greet(struct server *server, int fd, struct peer *peer, enum socket_kind kind)
{
	struct client *client = client_new(&server->clients, fd, peer, kind == SOCKET_API);
	struct channel_registry *registry = engine_registry(server->clients.engine);

	if (!client)
		return;

	struct text *out = &client->reader.own;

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

/* A client that knocks again and again must not fill the log. */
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

static uint64_t descriptor_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

/*
 * Admins are counted by user, so that no reader takes a place of theirs. The kernel gives the
 * lowest free descriptor, so a connection's own tells how many are in use.
 */
static int check_room(const struct server *server, int fd, const struct peer *peer,
		      struct error *err)
{
	const struct clients *clients = &server->clients;
	bool is_admin = peer->creds.is_admin;
	uint64_t limit = descriptor_limit();

	if (server->spare_fd < 0 ||
	    (!is_admin && (uint64_t)fd >= limit - limit / DESCRIPTORS_RESERVED_SHARE))
		return error_set(
			err, EMFILE,
			"%s %ju file descriptors are in use; raise the daemon's LimitNOFILE= "
			"(ulimit -n), or close other clients",
			server->spare_fd < 0 ? "all" : "most of the", (uintmax_t)limit);
	if ((is_admin ? users_count_connections(clients, peer->uid) : clients->count) >=
	    server->settings.max_clients)
		return error_set(
			err, EBUSY,
			"the limit of %zu clients is reached; raise max_clients, or close others",
			server->settings.max_clients);
	return 0;
}

/* The reader with the most connections gives one up, to a user with at least two fewer. */
static bool make_room(struct server *server, const struct peer *peer, int shortage)
{
	size_t own = users_count_connections(&server->clients, peer->uid);
	struct client *victim = NULL;

	if (!peer->creds.is_admin)
		victim = users_find_excess(&server->clients, own + 1);
	else if (shortage == -EMFILE && own < server->settings.max_clients)
		victim = users_find_excess(&server->clients, 0);
	if (!victim)
		return false;
	if (log_is_due(&server->evicted_ns))
		log_warning("closing a connection of uid %u, which has %zu, to make room for uid "
			    "%u; raise %s",
			    victim->peer.uid, victim->user->count, peer->uid,
			    shortage == -EMFILE ? "LimitNOFILE= (ulimit -n)" : "max_clients");
	client_evict(victim);
	return true;
}

/* The descriptor that was just freed takes the place of one from the reserve. */
static int move_down(int fd)
{
	int other = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (other < 0)
		return fd;
	close(MAX(fd, other));
	return MIN(fd, other);
}

/* Takes fd, and returns whether it became a client. */
static bool admit(struct server *server, int fd, enum socket_kind kind)
{
	struct peer peer;
	struct error err;

	if (peer_read(&peer, fd) < 0) {
		close(fd);
		return false;
	}
	peer_set_admin(&peer, server->settings.admin_group);

	/* A reader's requests change nothing, so one that has hung up is owed nothing. */
	if (!peer.creds.is_admin && poll(&(struct pollfd){ .fd = fd }, 1, 0) > 0) {
		peer_clear(&peer);
		close(fd);
		return false;
	}

	int r = check_room(server, fd, &peer, &err);

	if (r < 0 && !make_room(server, &peer, r)) {
		peer_clear(&peer);
		refuse(server, fd, err.message);
		return false;
	}
	greet(server, r < 0 ? move_down(fd) : fd, &peer, kind);
	return true;
}

static void on_accept(int unused, short what, void *userdata)
{
	struct listener *listener = userdata;
	struct server *server = listener->server;
	int greeted = 0;

	take_spare(server);
	for (int i = 0; i < ACCEPTS_PER_TURN && greeted < GREETINGS_PER_TURN; i++) {
		/* Those that were just greeted may have left already. */
		if (greeted && server->clients.count >= server->settings.max_clients)
			break;

		int fd = accept_one(listener);

		if (fd < 0 && errno == EMFILE) {
			close_fd(&server->spare_fd);
			fd = accept_one(listener);
		}

		int code = fd < 0 ? errno : 0;

		if (fd >= 0)
			greeted += admit(server, fd, listener->kind);
		take_spare(server);
		if (code == EAGAIN)
			break;
		if (code && code != ECONNABORTED) {
			if (log_is_due(&server->warned_ns))
				log_warning(
					"cannot accept connections: %s%s", strerror(code),
					code == EMFILE
						? "; raise the daemon's LimitNOFILE= (ulimit -n)"
						: "");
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
			registry_recheck_acls(engine_registry(server->clients.engine),
					      &client->reader);
	}
	return 0;
}

int server_new(struct event_base *base, struct engine *engine, const char *runtime_dir,
	       const char *host_name, struct server **ret, struct error *err)
{
	CLEANUP(server_freep) struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_no_memory(err);
	server->clients =
		(struct clients){ engine, base, .on_request = on_request, .on_closed = on_closed };
	list_init(&server->clients.all);
	list_init(&server->clients.lookups);
	identity_init(&server->identity, host_name);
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
	/* Readers take the uptime for the time that the subscriptions have been open. */
	server->identity.start_ns = clock_mono_ns();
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
