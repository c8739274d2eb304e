/*
 * A connection passes through DOWN, AWAITING_HELLO, SUBSCRIBING and LIVE. After a failure, one that
 * follows subscriptions returns to DOWN and retries on a timer; any other ends. The socket and the
 * timer share one epoll descriptor, so the descriptor that the caller polls never changes.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "lines.h"
#include "resume.h"

#define PROTOCOL 1
#define REQUEST_MAX 65536
#define READ_BYTES (256 * 1024)
#define RETRY_FIRST_MS 50
#define RETRY_LAST_MS 2000
/* Other clients can keep the daemon's listen queue full, with only brief gaps. */
#define FULL_QUEUE_RETRY_MS 1
#define FULL_QUEUE_TRIES 10000

enum phase {
	DOWN,
	AWAITING_HELLO,
	SUBSCRIBING,
	LIVE,
	FAILED, /* TPD_ERROR is yet to be returned */
	ENDED,
};

struct tpd_connection {
	struct sockaddr_un address;
	int poll_fd, timer_fd, socket_fd;
	enum phase phase;
	bool follows;      /* tpd_connection_subscribe() was called */
	bool retries;      /* a break is not the end */
	unsigned retry_ms; /* the current delay; 0 while there is none */
	unsigned full_queue_tries;
	int last_id;
	int *start_ids; /* of the unanswered requests that start ledgers, oldest first */
	size_t start_count;

	struct lines lines;
	struct record record;
	struct ledger ledger;
	struct resume resume;
	char *hello, *cursor;
	char error[2048];
};

static int watch(struct tpd_connection *connection, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(connection->poll_fd, EPOLL_CTL_ADD, fd, &event);
}

struct tpd_connection *tpd_connection_open(const char *runtime_dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!runtime_dir)
		runtime_dir = secure_getenv("TRACEPOINTD_RUNTIME_DIR");
	if (!runtime_dir || !runtime_dir[0])
		runtime_dir = "/run/tracepointd";
	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/api.sock", runtime_dir) >=
	    (int)sizeof(address.sun_path)) {
		errno = ENAMETOOLONG;
		return NULL;
	}

	struct tpd_connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return NULL;
	connection->address = address;
	connection->socket_fd = -1;
	connection->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	connection->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (connection->poll_fd < 0 || connection->timer_fd < 0 ||
	    watch(connection, connection->timer_fd) < 0) {
		int saved = errno;

		tpd_connection_close(connection);
		errno = saved;
		return NULL;
	}
	return connection;
}

int tpd_connection_subscribe(struct tpd_connection *connection, const char *const *subs,
			     const char *cursor, unsigned flags)
{
	if (connection->follows || connection->phase != DOWN)
		return -EALREADY;
	if (flags & ~(TPD_FROM_OLDEST | TPD_WAIT))
		return -EOPNOTSUPP;

	int r = resume_set_subs(&connection->resume, subs);

	if (r == 0 && cursor)
		r = resume_load_cursor(&connection->resume, &connection->ledger, cursor);
	if (r < 0) {
		ledger_clear(&connection->ledger);
		return r;
	}
	connection->follows = true;
	connection->retries = flags & TPD_WAIT;
	connection->resume.from_oldest = flags & TPD_FROM_OLDEST;
	return 0;
}

static void disconnect(struct tpd_connection *connection)
{
	if (connection->socket_fd >= 0) {
		/* A forked child may hold the socket too, which would keep it in the epoll set. */
		epoll_ctl(connection->poll_fd, EPOLL_CTL_DEL, connection->socket_fd, NULL);
		close(connection->socket_fd);
	}
	connection->socket_fd = -1;
	connection->start_count = 0;
	lines_clear(&connection->lines);
}

enum severity {
	FATAL,
	TRANSIENT
};

static bool retry_after(struct tpd_connection *connection, unsigned ms)
{
	struct itimerspec delay = { .it_value = { ms / 1000, ms % 1000 * 1000000 } };

	connection->retry_ms = ms;
	if (timerfd_settime(connection->timer_fd, 0, &delay, NULL) < 0)
		return false;
	connection->phase = DOWN;
	return true;
}

__attribute__((format(printf, 3, 4))) static void
fail_connection(struct tpd_connection *connection, enum severity severity, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(connection->error, sizeof(connection->error), format, arguments);
	va_end(arguments);
	disconnect(connection);
	connection->phase = FAILED;
	if (severity == FATAL || !connection->retries)
		return;

	retry_after(connection, MIN(MAX(2 * connection->retry_ms, RETRY_FIRST_MS), RETRY_LAST_MS));
}

static const char *remedy(int code)
{
	if (code == EACCES)
		return "; join the daemon's socket_group, or run as root";
	if (code == ENOENT || code == ECONNREFUSED)
		return "; is tracepointd running, and is this its runtime directory?";
	return "";
}

static void connect_socket(struct tpd_connection *connection)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	connection->socket_fd = fd;
	connection->phase = AWAITING_HELLO;

	int r = fd < 0 ? fd
		       : connect(fd, (struct sockaddr *)&connection->address,
				 sizeof(connection->address));

	if (r < 0 && errno == EAGAIN && ++connection->full_queue_tries < FULL_QUEUE_TRIES &&
	    retry_after(connection, FULL_QUEUE_RETRY_MS)) {
		disconnect(connection);
		return;
	}
	connection->full_queue_tries = 0;
	if (r < 0 || watch(connection, fd) < 0)
		fail_connection(connection, TRANSIENT, "cannot connect to %s: %m%s",
				connection->address.sun_path, remedy(errno));
}

static int send_request(struct tpd_connection *connection, const char *method, const char *params)
{
	int id = connection->last_id % INT32_MAX + 1;
	char *line;
	int length = asprintf(&line, "{\"method\":\"%s\",\"params\":%s,\"id\":%d}\n", method,
			      params ? params : "{}", id);

	if (length < 0)
		return -ENOMEM;
	if (length > REQUEST_MAX) {
		free(line);
		return -E2BIG;
	}

	ssize_t sent = send(connection->socket_fd, line, length, MSG_NOSIGNAL);
	int r = sent == length ? id : sent < 0 ? -errno : -ENOBUFS;

	free(line);
	/* A partly sent request would corrupt the next one, so close the connection. */
	if (r == -ENOBUFS)
		shutdown(connection->socket_fd, SHUT_RDWR);
	connection->last_id = id;
	return r;
}

int tpd_connection_request(struct tpd_connection *connection, const char *method,
			   const char *params)
{
	if (strpbrk(method, "\"\\\n") || (params && strchr(params, '\n')))
		return -EINVAL;
	if (connection->phase != LIVE)
		return -ENOTCONN;

	int *ids = reallocarray(connection->start_ids, connection->start_count + 1, sizeof(int));

	if (!ids)
		return -ENOMEM;
	connection->start_ids = ids;

	int id = send_request(connection, method, params);

	if (id > 0 && (strcmp(method, "subscribe") == 0 || strcmp(method, "trace") == 0))
		ids[connection->start_count++] = id;
	return id;
}

/* Returns whether this answers `subscribe` or `trace`. Answers come in the order of the requests.
 */
static bool answers_a_start(struct tpd_connection *connection)
{
	int64_t id;

	if (!connection->start_count || tpd_record_int64(&connection->record.view, "id", &id) < 0 ||
	    id != connection->start_ids[0])
		return false;
	memmove(connection->start_ids, connection->start_ids + 1,
		--connection->start_count * sizeof(int));
	return true;
}

static void go_live(struct tpd_connection *connection)
{
	connection->phase = LIVE;
	connection->retries = connection->follows;
	connection->retry_ms = 0;
	connection->error[0] = '\0';
}

static void take_refusal(struct tpd_connection *connection)
{
	char message[1536] = "the daemon refused the connection";

	tpd_record_string(&connection->record.view, "message", message, sizeof(message));
	/*
	 * A refusal before the hello means that the daemon is busy. A later one rejects the
	 * request.
	 */
	fail_connection(connection, connection->phase == AWAITING_HELLO ? TRANSIENT : FATAL, "%s",
			message);
}

static void take_hello(struct tpd_connection *connection)
{
	const struct tpd_record *hello = &connection->record.view;
	uint64_t protocol = 0;

	tpd_record_uint64(hello, "protocol", &protocol);
	if (hello->type != TPD_HELLO || protocol != PROTOCOL) {
		fail_connection(connection, FATAL, "%s does not speak protocol %d of tracepointd",
				connection->address.sun_path, PROTOCOL);
		return;
	}
	if (!connection->follows) {
		go_live(connection);
		return;
	}

	char *params = resume_params(&connection->resume, &connection->ledger);

	free(connection->hello);
	connection->hello = strdup(hello->json);
	connection->phase = SUBSCRIBING;

	int r = params && connection->hello ? send_request(connection, "subscribe", params)
					    : -ENOMEM;

	free(params);
	errno = -r;
	if (r < 0)
		fail_connection(connection, r == -E2BIG ? FATAL : TRANSIENT,
				"cannot subscribe: %m");
}

/* Replaces the reply to `subscribe` with a hello that says where the ledgers start. */
static void take_reply(struct tpd_connection *connection)
{
	struct record *record = &connection->record;
	char *hello = resume_hello(connection->hello, record->view.json);

	if (!hello) {
		fail_connection(connection, TRANSIENT, "out of memory");
		return;
	}
	free(connection->hello);
	record->view.json = connection->hello = hello;
	record->view.length = strlen(hello);
	record_decode(record, true);
	/* Only the current run can be resumed, so the ledgers of earlier runs are dropped. */
	if (strcmp(connection->resume.run, record->run) != 0)
		ledger_clear(&connection->ledger);
	memcpy(connection->resume.run, record->run, sizeof(record->run));
	go_live(connection);
}

/* Returns whether there is now a record for the caller. */
static bool take_line(struct tpd_connection *connection)
{
	const char *fault = record_decode(&connection->record, true);
	enum tpd_type type = connection->record.view.type;

	if (fault)
		fail_connection(connection, FATAL, "bad line from %s: %s",
				connection->address.sun_path, fault);
	else if (connection->phase != LIVE && type == TPD_REFUSAL)
		take_refusal(connection);
	else if (connection->phase == AWAITING_HELLO)
		take_hello(connection);
	else if (connection->phase == SUBSCRIBING && type == TPD_REPLY)
		take_reply(connection);

	if (connection->phase != LIVE)
		return false;
	if (type == TPD_REPLY || type == TPD_REFUSAL)
		connection->record.starts_nothing = !answers_a_start(connection);
	if (ledger_add_record(&connection->ledger, &connection->record) == 0)
		return true;
	fail_connection(connection, FATAL, "out of memory");
	return false;
}

/* Returns false if the socket has nothing yet. */
static bool receive(struct tpd_connection *connection)
{
	char *room = lines_reserve(&connection->lines, READ_BYTES);
	ssize_t size = room ? recv(connection->socket_fd, room, READ_BYTES, 0) : -1;

	if (size > 0) {
		connection->lines.end += size;
	} else if (size == 0 && !connection->follows && connection->phase == LIVE) {
		disconnect(connection);
		connection->phase = ENDED;
	} else if (size == 0 || errno == ECONNRESET) {
		fail_connection(connection, TRANSIENT, "the daemon closed the connection");
	} else if (errno == EAGAIN) {
		return false;
	} else if (errno != EINTR) {
		fail_connection(connection, TRANSIENT, "cannot read from the daemon: %m");
	}
	return true;
}

static bool retry_is_due(struct tpd_connection *connection)
{
	uint64_t expirations;

	return !connection->retry_ms ||
	       read(connection->timer_fd, &expirations, sizeof(expirations)) > 0;
}

enum tpd_state tpd_connection_read(struct tpd_connection *connection, const struct tpd_record **ret)
{
	while (connection->phase < FAILED) {
		if (connection->phase == DOWN) {
			if (!retry_is_due(connection))
				return TPD_NEED_DATA;
			connect_socket(connection);
			continue;
		}

		enum tpd_state state = lines_next(&connection->lines, &connection->record.view);

		if (state == TPD_OK && take_line(connection)) {
			*ret = &connection->record.view;
			return TPD_OK;
		}
		if (state == TPD_NEED_DATA && !receive(connection))
			return TPD_NEED_DATA;
		if (state == TPD_ERROR)
			fail_connection(connection, FATAL,
					"a record is longer than the limit of 64 MiB");
	}
	if (connection->phase == ENDED)
		return TPD_END;
	connection->phase = ENDED;
	return TPD_ERROR;
}

int tpd_connection_fd(const struct tpd_connection *connection)
{
	return connection->poll_fd;
}

const char *tpd_connection_error(const struct tpd_connection *connection)
{
	return connection->error[0] ? connection->error : NULL;
}

const char *tpd_connection_cursor(struct tpd_connection *connection)
{
	free(connection->cursor);
	connection->cursor = resume_cursor(&connection->resume, &connection->ledger);
	return connection->cursor;
}

void tpd_connection_ledgers(const struct tpd_connection *connection, tpd_ledger_fn *visit,
			    void *userdata)
{
	ledger_visit(&connection->ledger, NULL, visit, userdata);
}

void tpd_connection_close(struct tpd_connection *connection)
{
	if (!connection)
		return;

	/* In a forked child, disconnect() would remove the socket from the parent's epoll set. */
	int fds[] = { connection->socket_fd, connection->timer_fd, connection->poll_fd };

	for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	lines_clear(&connection->lines);
	ledger_clear(&connection->ledger);
	free(connection->resume.subs);
	free(connection->start_ids);
	free(connection->hello);
	free(connection->cursor);
	free(connection);
}
