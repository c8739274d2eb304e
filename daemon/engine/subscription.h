/*
 * One version of a subscription: it takes its evlist's samples, and publishes them to a channel as
 * events, pairs or summaries. A change makes a new one, which takes over the channel.
 */
#pragma once

#include "aggregate/pairs.h"
#include "aggregate/summary.h"
#include "encode/encoder.h"
#include "engine/limiter.h"

/* What subscriptions share. */
struct surroundings {
	struct drain *drain;
	struct witness *witness;
	struct ksyms *ksyms;
	bool in_pid_namespace;
};

struct subscription {
	struct spec *spec;
	struct source_list sources;
	const struct surroundings *surroundings;

	/* None of these exists while an optional subscription has no tracepoints. */
	struct inquiry *inquiry;
	struct encoder *encoder; /* or else there is a summary */
	struct summary *summary;
	struct pairs *pairs;
	unsigned context; /* CONTEXT_* that are published, or that keys take */
	bool asks_about_ends;

	/* Its owner's to set. Without an evlist, the subscription is waiting. */
	struct channel *channel;
	struct evlist *evlist, *companion;
	pid_t client_pid; /* of a trace, which leaves that process out; or 0 */

	bool is_live; /* samples that come before the start are not yet the subscription's */
	struct limiter limiter;
	struct stream_timer interval_timer, expiry_timer;
	uint64_t interval_start_ns, last_end_ns;
	pid_t own_pid; /* with cpu-clock, which takes no filter; or 0 */
};

/* Worker. Takes spec and the contents of source list, also on failure. */
int subscription_new(struct spec *spec, struct source_list *sources,
		     const struct surroundings *surroundings, struct subscription **ret,
		     struct error *err);

/* Loop. It must be stopped, and its owner must have taken its evlists. */
void subscription_free(struct subscription *subscription);

/* Loop. Makes it the handler of its evlists. */
void subscription_listen(struct subscription *subscription);

void subscription_start(struct subscription *subscription, uint64_t now_ns);

/* Its events are about to stop one by one, so ends after now_ns may not be their starts' own. */
void subscription_end_pairs(struct subscription *subscription, uint64_t now_ns);

/* Publishes the part of an interval that has passed. Returns whether open pairs were given up. */
bool subscription_stop(struct subscription *subscription, uint64_t now_ns);

/* Ends up to until_ns may have been missed. Returns whether open pairs were given up. */
bool subscription_distrust(struct subscription *subscription, uint64_t until_ns);

/* Takes over the counts that `status` and `totals` show. */
void subscription_inherit(struct subscription *subscription, struct subscription *from);
