#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <signal.h>

#include "ctl/base/args.h"
#include "ctl/export/prometheus.h"
#include "ctl/net/address.h"
#include "ctl/net/request.h"

#define HEADER_BYTES_MAX 8192
#define UNREAD_BYTES_MAX (2 * (size_t)HEADER_BYTES_MAX)
#define IDLE_TIMEOUT_S 30
/* This is below the 10 s that Prometheus waits, so a hung daemon shows as down. */
#define DAEMON_TIMEOUT_S 5

/* Each trace has a new name, trace.N, and would leave dead series behind. */
static json_object *without_traces(json_object *reply)
{
	json_object *result = value_at(reply, "result"), *kept = must(json_object_new_object());

	MEMBERS_EACH(sub, value_at(result, "subscriptions"))
		if (!strchr(MEMBER_NAME(sub), '.'))
			value_set(kept, MEMBER_NAME(sub), json_object_get(MEMBER_VALUE(sub)));
	value_set(result, "subscriptions", kept);
	return result;
}

/* Each scrape opens a new connection, so a restart of the daemon needs no handling. */
static int write_metrics(const struct ctl *ctl, FILE *out)
{
	CLEANUP(connection_closep) struct tpd_connection *connection = NULL;
	OWNED *health = NULL;
	OWNED *totals = NULL;
	struct metric_family up = { out, "up", "gauge", .help = "Whether the daemon answered." };
	int status = request_connect(ctl, &connection, NULL);

	if (!status)
		status = request_call(connection, "status", NULL, &health);
	if (!status)
		status = request_call(connection, "totals", NULL, &totals);
	prometheus_sample(&up, "", NULL, "%d", !status);
	if (status)
		return status;
	prometheus_write_status(out, without_traces(health));
	prometheus_write_totals(out, without_traces(totals));
	return 0;
}

static void on_scrape(struct evhttp_request *request, void *ctl)
{
	CLEANUP(freep) char *text = NULL;
	FILE *out = memstream_open(&text);

	write_metrics(ctl, out);
	fclose(out);
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
			  "text/plain; version=0.0.4; charset=utf-8");
	evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

/* While libevent writes a reply, it goes on reading further requests into memory, with no limit. */
static struct bufferevent *new_bounded_buffer(struct event_base *base, void *unused)
{
	struct bufferevent *buffer = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));

	bufferevent_setwatermark(buffer, EV_READ, 0, UNREAD_BYTES_MAX);
	return buffer;
}

static void on_stop(evutil_socket_t number, short events, void *base)
{
	event_base_loopbreak(base);
}

static void on_pause_over(evutil_socket_t fd, short events, void *listener)
{
	evconnlistener_enable(listener);
}

/* Without free descriptors the listener stays readable, so pause it, or the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
	notify("cannot accept a connection: %m");
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_over, listener,
			&(struct timeval){ .tv_sec = 1 });
}

static int listen_on(struct event_base *base, struct evhttp *http, struct address *address)
{
	struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *host = address->host[0] ? address->host : "127.0.0.1";
	int r = getaddrinfo(host, address->port, &hints, &found);

	if (r)
		return fail("cannot listen on %s: %s", host, gai_strerror(r));

	struct evconnlistener *listener = evconnlistener_new_bind(
		base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
		-1, found->ai_addr, found->ai_addrlen);
	int status = listener ? 0 : fail("cannot listen on %s port %s: %m", host, address->port);

	if (listener) {
		must(evhttp_bind_listener(http, listener));
		evconnlistener_set_error_cb(listener, on_accept_error);
		/* With port 0 the kernel has chosen one. */
		getsockname(evconnlistener_get_fd(listener), found->ai_addr, &found->ai_addrlen);
		getnameinfo(found->ai_addr, found->ai_addrlen, NULL, 0, address->port,
			    sizeof(address->port), NI_NUMERICSERV);
		notify(strchr(host, ':') ? "serving http://[%s]:%s/metrics"
					 : "serving http://%s:%s/metrics",
		       host, address->port);
	}
	freeaddrinfo(found);
	return status;
}

static int serve(struct ctl *ctl, struct address *address)
{
	struct event_base *base = must(event_base_new());
	struct evhttp *http = must(evhttp_new(base));
	struct event *interrupt = must(evsignal_new(base, SIGINT, on_stop, base));
	struct event *terminate = must(evsignal_new(base, SIGTERM, on_stop, base));

	request_set_timeout(DAEMON_TIMEOUT_S);
	signal(SIGPIPE, SIG_IGN);
	evsignal_add(interrupt, NULL);
	evsignal_add(terminate, NULL);
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(http, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_timeout(http, IDLE_TIMEOUT_S);
	evhttp_set_bevcb(http, new_bounded_buffer, NULL);
	evhttp_set_cb(http, "/metrics", on_scrape, ctl);

	int status = listen_on(base, http, address);

	if (!status && event_base_dispatch(base) < 0)
		status = fail("the event loop failed: %m");
	evhttp_free(http);
	event_free(interrupt);
	event_free(terminate);
	event_base_free(base);
	return status;
}

static int run(struct ctl *ctl)
{
	const char *listen = NULL;
	const struct arg options[] = { { "listen", .text = &listen }, { 0 } };
	struct address address;

	args_parse(ctl, &(struct syntax){ .options = options });
	if (!listen)
		return write_metrics(ctl, stdout);
	if (!address_parse(listen, &address))
		usage_error(ctl, "--listen takes PORT, HOST:PORT or [IPV6]:PORT, not '%s'", listen);
	return serve(ctl, &address);
}

const struct command command_metrics = {
	"metrics", "[--listen [HOST:]PORT]", "Give health and summaries as Prometheus text",
	"  --listen [HOST:]PORT  serve /metrics over HTTP, with no authentication; without\n"
	"                        HOST, on 127.0.0.1\n",
	run
};
