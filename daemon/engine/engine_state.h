/* The inside of the engine, for engine/ alone. */
#pragma once

#include "engine/shipped_services.h"
#include "engine/sideband_set.h"
#include "stream/feedback.h"

struct engine {
	struct channel_registry registry;
	struct feedback feedback;
	struct stream_timer feedback_timer;
	struct unit_lookup unit_lookup;
	struct runtime runtime;
	struct engine_hooks hooks;
	struct engine_status status;
	const char *config_path;

	/* Only a transaction alters these two, so the worker may read them while it plans one. */
	struct list subscriptions;
	struct sideband_set sideband;

	struct list transactions; /* The first one is under way. */
	uint64_t traces_begun, max_memory;
	struct list ended_traces; /* channels whose readers are still behind */
	struct cpus *cpus;
	struct host_monitor *host;
	struct worker *proc_worker;
	struct event *sweep_timer, *retry_timer, *probe_timer, *cache_timer;
	bool has_unremoved_probes; /* They are unused, but another tool has them open. */
};

/* The configured subscription, or trace, of that name; or NULL. */
struct subscription *engine_find(const struct engine *engine, const char *name);

void engine_visit(const struct subscription *sub, subscription_visitor *visit, void *userdata);

/* Frees what removed subscriptions no longer need, and goes on doing so while any need is left. */
void engine_sweep(struct engine *engine);

/* The traces that run, and those that have ended but still hold records. */
size_t engine_count_traces(struct engine *engine);
