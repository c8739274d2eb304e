/* Runs the subscriptions. This header is all that the server and the program's top level see of it.
 */
#pragma once

#include "aggregate/pairs.h"
#include "base/worker.h"
#include "config/config.h"
#include "encode/summary_encoder.h"
#include "stream/channel_registry.h"
#include "stream/recorder.h"

#define ENGINE_TRACES_MAX 64

struct engine;

/* It borrows tracefs and config_path. Nothing runs before the first load. */
int engine_new(struct event_base *base, struct tracefs *tracefs, const char *config_path,
	       struct engine **ret, struct error *err);

/* No request may be under way, and no subscription or reader be left. */
void engine_free(struct engine *engine);

/* Waits a second at most for reads of /proc, which can hang. Returns whether it can be freed. */
bool engine_await_idle(struct engine *engine);

/* The [daemon] section, with its groups looked up. */
struct settings {
	gid_t socket_group, admin_group; /* or NO_GROUP */
	size_t max_clients;
};

/* Any of these may be NULL. */
struct engine_hooks {
	/* The last part of a load that can fail. A failure must leave everything as it was. */
	int (*configure)(void *userdata, const struct settings *settings, struct error *err);
	void *configure_userdata;
	/* After each request, whatever its outcome, and each change that the host has caused. */
	void (*changed)(void *userdata);
	void *changed_userdata;
};

struct engine_hooks *engine_hooks(struct engine *engine);

/* The channels, for readers to follow. */
struct channel_registry *engine_registry(struct engine *engine);

/* A reader has taken records, so a subscription that waits for it can go on. */
void engine_note_reader_progress(struct engine *engine);

/* Finds out in the background whether a reader that has just subscribed is a shipped service. */
void engine_identify_reader(struct engine *engine, struct reader *reader);

/* Runs a job on the thread that owns the catalog. Only such a job may use the catalog. */
void engine_submit_lookup(struct engine *engine, struct job *job);
/* Call it when such a job is done. */
void engine_finish_lookup(struct engine *engine);
struct source_catalog *engine_catalog(struct engine *engine);

typedef void engine_done_fn(void *userdata, uint64_t time_ns);

/* Calls done with the present time, once all older events have been handled. Returns -ENOMEM. */
int engine_await_events(struct engine *engine, engine_done_fn *done, void *userdata);

/* The same, but it takes a mark, and gives that to the readers first. */
int engine_add_mark(struct engine *engine, struct notice *mark, engine_done_fn *done,
		    void *userdata);

/*
 * Has a flight recorder capture the window around time_ns, whatever its cool-down. Returns -ENOENT
 * if there is no such subscription, and -EINVAL if it is no recorder.
 */
int engine_trigger(struct engine *engine, const char *name, uint64_t time_ns, struct capture *ret);

/* Looking at the engine. */

struct engine_status {
	bool is_loaded, is_stopping, last_reload_failed;
	uint64_t reloads, failed_reloads;
	struct strv start_errors; /* of a best-effort start, until a reload succeeds */
	struct cpuset online;
};

struct subscription_info {
	const struct spec *spec;
	const struct source_list *sources;
	struct channel *channel;
	struct summary_encoder *summary; /* or NULL */
	const struct pair_counts *pairs; /* or NULL */
	size_t ring_bytes;
	bool is_trace, is_paused, is_waiting, is_live;
};

typedef void subscription_visitor(void *userdata, const struct subscription_info *info);

const struct engine_status *engine_status(const struct engine *engine);
void engine_each_subscription(const struct engine *engine, subscription_visitor *visit,
			      void *userdata);
bool engine_has_subscription(const struct engine *engine, const char *name);

/* Changing what runs. Requests take turns. */

/* Who a trace belongs to. All zeros for a configured subscription. */
struct tracer {
	uint64_t serial; /* of the connection */
	pid_t pid;
};

enum engine_request_kind {
	ENGINE_LOAD,    /* the config file; or `config`, if that is given */
	ENGINE_CHECK,   /* the same, but nothing is started */
	ENGINE_TRACE,   /* each subscription in `config`, for `tracer` */
	ENGINE_UNTRACE, /* all traces of `tracer` */
	ENGINE_PAUSE,   /* `name` */
	ENGINE_RESUME,
	ENGINE_FOLLOW_HOST, /* The engine asks this of itself. */
	ENGINE_STOP,        /* Everything is removed, and later requests are dropped. */
};

enum engine_result {
	ENGINE_DONE,
	ENGINE_REFUSED,    /* What it asks for is wrong. */
	ENGINE_FAILED,     /* The host stands in the way. */
	ENGINE_PAST_LIMIT, /* of traces, or of memory for one */
	ENGINE_NO_SUCH_NAME,
};

struct engine_request {
	enum engine_request_kind kind;
	struct config *config; /* The engine frees it. */
	struct tracer tracer;
	char name[SPEC_NAME_MAX + 1];
	/* It may be NULL. It is called before any record of a new subscription is written. */
	void (*done)(const struct engine_request *request);
	void *userdata;
	bool is_best_effort; /* A load leaves out what has errors, and is done all the same. */

	/* The outcome, for `done` to read. */
	enum engine_result result;
	struct strv errors;
	struct notice *notice; /* of a reload that was done */
};

/* Queues a copy. Takes its config, even when it returns -ENOMEM or, after the stop, -ESHUTDOWN. */
int engine_submit(struct engine *engine, const struct engine_request *request);

/* The last request in the queue, if it is of this kind and has not begun. Otherwise NULL. */
struct engine_request *engine_find_waiting(const struct engine *engine,
					   enum engine_request_kind kind);

/* For `done`: appends the errors, one a line; and visits what the request added, changed or
 * removed. */
void engine_request_put_errors(const struct engine_request *request, struct text *out);
void engine_request_each_subscription(const struct engine_request *request,
				      subscription_visitor *visit, void *userdata);
