/*
 * unix: and tcp://. Collectors acknowledge nothing, so a batch counts as delivered once the
 * socket's send queue is empty: a Unix peer has then read it, and a TCP peer's kernel has received
 * it.
 */
#include <limits.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "ctl/base/args.h"
#include "ctl/base/wait.h"
#include "ctl/net/address.h"
#include "ctl/sink/sink.h"

#define CONNECT_TIMEOUT_NS (10 * NS_PER_S)
#define SILENT_PEER_MS 120000

struct socket_sink {
	struct sink sink;
	struct sockaddr_un path; /* if its family is not set, `address` counts */
	struct address address;
	int fd;
	bool datagrams;
};

static void disconnect(struct socket_sink *self)
{
	if (self->fd >= 0)
		close(self->fd);
	self->fd = -1;
}

static bool has_no_error(struct socket_sink *self)
{
	int code = 0;

	getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	return !code || error_set(&self->sink.error, "%s", strerror(code));
}

static bool wait_until_writable(struct socket_sink *self, uint64_t deadline_ns)
{
	while (!wait_for(self->fd, POLLOUT, clock_mono_ns() + SINK_WAIT_MS * NS_PER_MS)) {
		if (!sink_may_wait(&self->sink))
			return false;
		if (clock_mono_ns() >= deadline_ns)
			return error_set(&self->sink.error, "%s", strerror(ETIMEDOUT));
	}
	return has_no_error(self);
}

static bool connect_to(struct socket_sink *self, int type, const struct sockaddr *peer,
		       socklen_t size)
{
	disconnect(self);
	self->datagrams = type == SOCK_DGRAM;
	self->fd = socket(peer->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (self->fd >= 0 && connect(self->fd, peer, size) == 0)
		return true;
	if (errno == EINPROGRESS)
		return wait_until_writable(self, clock_mono_ns() + CONNECT_TIMEOUT_NS);
	/* Syslog daemons listen for datagrams. */
	if (errno == EPROTOTYPE && type == SOCK_STREAM)
		return connect_to(self, SOCK_DGRAM, peer, size);
	return error_set(&self->sink.error, "%m");
}

static bool connect_tcp(struct socket_sink *self)
{
	struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	int r = getaddrinfo(self->address.host, self->address.port, &hints, &found);
	bool connected = false;

	if (r)
		return error_set(&self->sink.error, "%s", gai_strerror(r));
	for (struct addrinfo *each = found; each && !connected; each = each->ai_next)
		connected = connect_to(self, SOCK_STREAM, each->ai_addr, each->ai_addrlen);
	freeaddrinfo(found);
	if (!connected)
		return false;
	setsockopt(self->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(self->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ SILENT_PEER_MS }, sizeof(int));
	return true;
}

/* Whether a failed send may be tried again. */
static bool can_retry(struct socket_sink *self)
{
	return errno == EAGAIN ? wait_until_writable(self, WAIT_FOREVER)
			       : error_set(&self->sink.error, "%m");
}

static bool send_datagrams(struct socket_sink *self, struct batch *batch)
{
	for (struct batch_item *item = batch->items; item < batch->items + batch->count; item++) {
		while (!item->delivered) {
			if (send(self->fd, item->record.json, item->record.length, 0) >= 0)
				item->delivered = true;
			else if (errno == EMSGSIZE)
				batch_replace_oversized(item);
			else if (!can_retry(self))
				return false;
		}
	}
	return true;
}

static bool send_lines(struct socket_sink *self, const struct batch *batch)
{
	static struct iovec lines[BATCH_RECORDS_MAX];
	struct iovec *next = lines, *end = lines;

	for (const struct batch_item *item = batch->items; item < batch->items + batch->count;
	     item++)
		*end++ = (struct iovec){ (char *)item->record.json, item->record.length + 1 };
	while (next < end) {
		ssize_t sent = writev(self->fd, next, MIN(end - next, IOV_MAX));

		if (sent < 0 && !can_retry(self))
			return false;
		for (; sent > 0 && (size_t)sent >= next->iov_len; next++)
			sent -= next->iov_len;
		if (sent > 0)
			*next = (struct iovec){ (char *)next->iov_base + sent,
						next->iov_len - sent };
	}
	return true;
}

/* No poll() event reports an empty send queue, so this checks it at growing intervals. */
static bool wait_for_empty_queue(struct socket_sink *self)
{
	for (uint64_t pause_ns = 100000;; pause_ns = MIN(2 * pause_ns, SINK_WAIT_MS * NS_PER_MS)) {
		int queued;

		if (ioctl(self->fd, SIOCOUTQ, &queued) < 0)
			return error_set(&self->sink.error, "%m");
		/* A peer that closes empties the queue too, but leaves an error first. */
		if (!has_no_error(self))
			return false;
		if (queued == 0)
			return true;
		if (!sink_may_wait(&self->sink))
			return false;
		wait_for(-1, 0, clock_mono_ns() + pause_ns);
	}
}

static bool deliver(struct sink *sink, struct batch *batch)
{
	struct socket_sink *self = (struct socket_sink *)sink;
	bool done = self->fd >= 0;

	if (!done && self->path.sun_family)
		done = connect_to(self, SOCK_STREAM, (struct sockaddr *)&self->path,
				  sizeof(self->path));
	else if (!done)
		done = connect_tcp(self);
	if (done && self->datagrams)
		done = send_datagrams(self, batch);
	else if (done)
		done = send_lines(self, batch) && wait_for_empty_queue(self);
	if (!done)
		disconnect(self);
	return done;
}

static int close_sink(struct sink *sink, int status)
{
	disconnect((struct socket_sink *)sink);
	return status;
}

struct sink *sink_open_unix(const struct destination *destination)
{
	struct sockaddr_un path = { .sun_family = AF_UNIX };
	size_t length = strlen(destination->address);

	if (length == 0 || length >= sizeof(path.sun_path))
		usage_error(destination->ctl, "a socket's path has 1 to %zu bytes",
			    sizeof(path.sun_path) - 1);
	memcpy(path.sun_path, destination->address, length);
	return NEW(struct socket_sink, { .deliver = deliver, close_sink }, path, .fd = -1);
}

struct sink *sink_open_tcp(const struct destination *destination)
{
	struct address address;

	if (!address_parse(destination->address, &address) || !address.host[0])
		sink_reject(destination);
	return NEW(struct socket_sink, { .deliver = deliver, close_sink }, .address = address,
		   .fd = -1);
}
