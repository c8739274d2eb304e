/* What a subscription needs of the kernel: its events, with their whole filters, and its rings. */
#pragma once

#include "engine/runtime.h"

struct blueprint {
	struct evlist_config evlist; /* its scope is `scope` */
	struct evlist_target scope;
	struct evsel *events;
	struct strv filters;
};

/* It borrows from both. The scope is left at the spec's CPUs, for all tasks. */
int blueprint_draw(struct blueprint *blueprint, const struct subscription *subscription,
		   const struct runtime *runtime, struct error *err);
void blueprint_clear(struct blueprint *blueprint);

/* Appends a text that is the same for two subscriptions if one's evlists can serve the other. */
void blueprint_put_signature(const struct blueprint *blueprint,
			     const struct subscription *subscription, struct text *out);
