/* What a subscription needs of the kernel: its events, with their whole filters, and its rings. */
#pragma once

#include "engine/runtime.h"

struct blueprint {
	struct feed_spec feed; /* its scope is `scope` */
	struct feed_scope scope;
	struct feed_event *events;
	struct strv filters;
};

/* It borrows from both. The scope is left at the spec's CPUs, for all tasks. */
int blueprint_draw(struct blueprint *blueprint, const struct subscription *subscription,
		   const struct site *site, struct error *err);
void blueprint_clear(struct blueprint *blueprint);

/* Appends a text that is the same for two subscriptions if one's feeds can serve the other. */
void blueprint_put_signature(const struct blueprint *blueprint,
			     const struct subscription *subscription, struct text *out);
