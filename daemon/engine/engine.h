/* Owns the running subscriptions and all that they share. change.h is the way to alter them. */
#pragma once

#include "engine/instance.h"
#include "stream/channel_registry.h"

#define ENGINE_TRACES_MAX 64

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
	/* After each change, whatever its outcome. */
	void (*changed)(void *userdata);
	void *changed_userdata;
};

struct engine {
	struct channel_registry registry;
	struct runtime runtime;
	struct engine_hooks hooks;
	const char *config_path;

	/* Only a change alters these, so the worker may read them while it plans one. */
	struct list instances;
	struct evlist *task_evlist; /* while any subscription has rings */
	bool task_evlist_is_stale;
	bool is_loaded, last_reload_failed;

	struct list transactions; /* the first one is under way */
	bool is_stopping;
	uint64_t reloads, failed_reloads, traces_begun;
	unsigned cpu_count;

	struct list ended_traces; /* channels whose readers are still behind */
	struct cpus *cpus;
	struct host *host;
	struct worker *proc_reader;
	struct event *sweep_timer, *retry_timer;
};

/* It borrows tracefs and config_path. Nothing runs before the first load. */
int engine_new(struct event_base *base, struct tracefs *tracefs, const char *config_path,
	       struct engine **ret, struct error *err);

/* No change may be under way, and no instance or reader be left. */
void engine_free(struct engine *engine);

/* The configured subscription, or trace, of that name. */
struct instance *engine_find(const struct engine *engine, const char *name);

/* Frees what removed subscriptions no longer need, and goes on doing so while any need is left. */
void engine_sweep(struct engine *engine);

/* The traces that run, and those that have ended but still hold records. */
size_t engine_count_traces(struct engine *engine);
