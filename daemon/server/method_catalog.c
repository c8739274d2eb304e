/*
 * `list` and `describe`. Reading tracefs blocks, so the worker answers them. It is given one at a
 * time, so that a crowd of readers cannot hold up a reload or the stop.
 */
#include <string.h>

#include "base/cleanup.h"
#include "encode/describe.h"
#include "scope/scope.h"
#include "server/methods.h"
#include "source/source_counter.h"
#include "source/source_tcp.h"

#define PATTERN_MAX_BYTES 1024

static const char EVERYTHING[] = "*:*";

struct lookup {
	struct job job;
	struct list link;
	struct clients *clients; /* NULL once they are gone */
	struct call *call;
	const char *pattern, *filter;
	struct strv fetch;
	struct source_request request;
	const char *error; /* NULL on success */
	struct error err;
};

static int find(struct lookup *lookup, struct strv *names)
{
	struct source_request *request = &lookup->request;
	int r = 0;

	request->catalog = engine_catalog(lookup->call->engine);
	request->fetch = lookup->fetch.count ? &lookup->fetch : NULL;
	if (source_names_file(lookup->pattern) &&
	    (request->root_fd = scope_open_root(&SCOPE_HOST)) < 0)
		r = error_set(&lookup->err, request->root_fd, "cannot open the host's root: %m");
	r = r ?: source_match(request, lookup->pattern, names, &lookup->err);
	if (r < 0)
		lookup->error = "no_such_event";
	return r;
}

static void list_events(struct job *job)
{
	struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct text *out = &lookup->call->result;
	const char *glob = lookup->pattern == EVERYTHING ? "*" : lookup->pattern;
	bool is_glob = tracefs_is_glob(lookup->pattern);

	/* An empty list is a fine answer to a glob. Counters take globs only here. */
	if (!(is_glob && counter_classify(lookup->pattern, NULL)) &&
	    find(lookup, &names) == -ENOENT && is_glob)
		lookup->error = NULL;
	if (is_glob &&
	    (source_counter_list(glob, &names) < 0 ||
	     source_tcp_list(engine_catalog(lookup->call->engine)->tracefs, glob, &names) < 0))
		out->failed = true;
	text_puts(out, "\"events\":[");
	STRV_EACH(name, &names) {
		text_separate(out);
		text_put_json(out, name);
	}
	text_puts(out, "]");
}

static void put_schema(const struct event_format *format, const char *filter, struct text *out)
{
	describe_event_format(format, out);
	if (filter) {
		text_puts(out, ",\"filter\":");
		text_put_json(out, filter);
	}
}

static void describe_event(struct job *job)
{
	struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
	CLEANUP(source_release) struct event_source source = { 0 };
	CLEANUP(strv_clear) struct strv names = { 0 };
	CLEANUP(freep) char *filter = NULL;

	if (find(lookup, &names) != 0)
		return;
	if (names.count > 1) {
		error_set(&lookup->err, EINVAL, "'%s' matches %zu events; name one, such as %s",
			  lookup->pattern, names.count, names.items[0]);
		lookup->error = "invalid_params";
	} else if (source_acquire(&lookup->request, names.items[0], &source, &lookup->err) < 0) {
		lookup->error = lookup->fetch.count ? "invalid_params" : "no_such_event";
	} else if (lookup->filter &&
		   source_compile_filter(&source, lookup->filter, &filter, &lookup->err) < 0) {
		lookup->error = "invalid_params";
	} else {
		put_schema(source.format, filter, &lookup->call->result);
		describe_counter_unit(source.counter, &lookup->call->result);
	}
}

static void answer(struct lookup *lookup)
{
	list_remove(&lookup->link);
	if (lookup->error)
		call_fail(lookup->call, lookup->error, lookup->err.message);
	else
		call_reply(lookup->call);
	close_fd(&lookup->request.root_fd);
	strv_clear(&lookup->fetch);
	free(lookup);
}

static void start_next(struct clients *clients)
{
	LIST_EACH(struct lookup, lookup, &clients->lookups, link) {
		if (call_is_awaited(lookup->call)) {
			engine_submit_lookup(clients->engine, &lookup->job);
			return;
		}
		answer(lookup);
	}
}

static void on_done(struct job *job)
{
	struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
	struct clients *clients = lookup->clients;

	answer(lookup);
	if (!clients)
		return;
	engine_finish_lookup(clients->engine);
	start_next(clients);
}

void methods_drop_lookups(struct clients *clients)
{
	struct lookup *under_way = LIST_HEAD_OF(&clients->lookups, struct lookup, link);

	if (!under_way)
		return;
	list_remove(&under_way->link);
	under_way->clients = NULL;
	start_next(clients);
}

static void look_up(struct call *call, const char *param, bool required,
		    void (*run)(struct job *job))
{
	struct clients *clients = call->client->clients;
	struct lookup *lookup = malloc(sizeof(*lookup));
	const char *fetch = NULL;

	if (!lookup) {
		call_fail(call, "limit_exceeded", "out of memory");
		return;
	}
	*lookup = (struct lookup){ .job = { .run = run, .done = on_done },
				   .clients = clients,
				   .call = call,
				   .request.root_fd = -1 };
	list_append(&clients->lookups, &lookup->link);

	int r = request_get_string(&call->request, param, required, &lookup->pattern, &lookup->err);

	lookup->pattern = lookup->pattern ?: EVERYTHING;
	if (r == 0 && strlen(lookup->pattern) > PATTERN_MAX_BYTES)
		r = error_set(&lookup->err, E2BIG, "%s is longer than the limit of %d bytes", param,
			      PATTERN_MAX_BYTES);
	if (r == 0)
		r = request_get_string(&call->request, "filter", false, &lookup->filter,
				       &lookup->err);
	if (r == 0)
		r = request_get_string(&call->request, "fetch", false, &fetch, &lookup->err);
	if (r == 0 && fetch && strv_add(&lookup->fetch, fetch) < 0)
		r = error_no_memory(&lookup->err);
	if (r < 0) {
		lookup->error = "invalid_params";
		answer(lookup);
	} else if (source_names_file(lookup->pattern) && !call->client->peer.creds.is_admin) {
		/* The daemon can read files that this client cannot. */
		error_set(&lookup->err, EPERM,
			  "looking into a program or a path is for root, the daemon's user and "
			  "members of admin_group; use sudo, or join that group");
		lookup->error = "permission_denied";
		answer(lookup);
	} else if (clients->lookups.next == &lookup->link) {
		start_next(clients);
	}
}

void method_list(struct call *call)
{
	look_up(call, "pattern", false, list_events);
}

void method_describe(struct call *call)
{
	look_up(call, "event", true, describe_event);
}
