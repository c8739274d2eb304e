#include "engine/sub_op.h"

#include "base/cleanup.h"

static struct evlists evlists_of(const struct instance *instance)
{
	return (struct evlists){ instance->subscription->evlist,
				 instance->subscription->companion };
}

static void for_both(struct evlists evlists, void (*call)(struct evlist *evlist))
{
	if (evlists.main)
		call(evlists.main);
	if (evlists.companion)
		call(evlists.companion);
}

static bool replaces(const struct sub_op *op)
{
	return op->to != op->from;
}

int sub_op_attach(struct sub_op *op, struct channel_registry *registry, struct drain *drain,
		  struct error *err)
{
	if (!op->to || !replaces(op))
		return 0;

	struct subscription *subscription = op->to->subscription;
	const char *name = subscription->spec->name;

	if (op->from)
		subscription->channel = op->from->subscription->channel;
	else if (op->to->tracer.serial)
		subscription->channel = channel_new(&registry->timeline, name, 0);
	else
		subscription->channel = registry_provide(registry, name);
	if (!subscription->channel)
		return error_no_memory(err);

	int r = subscription->evlist ? evlist_attach(subscription->evlist, drain, err) : 0;
	if (r == 0 && subscription->companion)
		r = evlist_attach(subscription->companion, drain, err);
	return r;
}

void sub_op_abandon(struct sub_op *op)
{
	if (!op->to || !replaces(op))
		return;
	for_both(evlists_of(op->to), evlist_detach);
	if (!op->from && op->to->tracer.serial)
		channel_free(TAKE(op->to->subscription->channel));
}

static void hold_alone(struct evlist *evlist)
{
	evlist_hold(evlist, NULL);
}

static void adapt_channel(const struct instance *instance)
{
	struct channel *channel = instance->subscription->channel;

	registry_set_acl(channel, &instance->acl);
	backlog_set_limit(&channel->backlog, instance_spec(instance)->backlog_bytes);
}

/*
 * A version that overlaps the one before publishes from its first sample. Any other starts when
 * the step finishes, since until then only some of its events may be enabled.
 */
void sub_op_commit(struct sub_op *op, uint64_t now_ns)
{
	struct instance *from = op->from, *to = op->to, *owner = op->keeps_evlists ? from : to;

	op->was_running = from && from->subscription->evlist && !from->is_paused;
	op->will_run = owner && owner->subscription->evlist && !op->pauses;
	if (to && !op->keeps_evlists)
		subscription_listen(to->subscription);
	if (op->keeps_evlists && op->was_running == op->will_run)
		return;

	if (op->was_running) {
		op->stops = evlists_of(from);
		for_both(op->stops, hold_alone);
		subscription_end_pairs(from->subscription, now_ns);
	}
	if (op->will_run) {
		op->starts = evlists_of(owner);
		for_both(op->starts, hold_alone);
	}
	op->overlaps = op->was_running && op->will_run && instance_may_overlap(to, from);
	if (op->overlaps) {
		evlist_hold(op->starts.main, op->stops.main);
		adapt_channel(to);
		to->subscription->channel->old_acl = &from->acl;
		subscription_start(to->subscription, now_ns);
	}
}

/* The kernel writes to the event that was enabled last first, and context must precede a sample. */
void sub_op_switch(struct sub_op *op)
{
	op->is_exact = evlist_switch(op->stops.main, op->starts.main);
	evlist_switch(NULL, op->starts.companion);
	evlist_switch(op->stops.companion, NULL);
}

static void hand_over(struct sub_op *op)
{
	struct subscription *from = op->from->subscription, *to = op->to->subscription;

	if (op->keeps_evlists) {
		to->evlist = TAKE(from->evlist);
		to->companion = TAKE(from->companion);
		subscription_listen(to);
	}
	subscription_inherit(to, from);

	/* What the old version published during the overlap was meant for its own ACL. */
	to->channel->old_acl = NULL;
	if (op->overlaps && op->from->acl.count && !acl_equal(&op->from->acl, &op->to->acl))
		to->channel->acl_seq = to->channel->backlog.next_seq;
}

static void add_gaps(const struct sub_op *op, bool gave_up_pairs)
{
	struct channel *channel = op->to->subscription->channel;
	const struct instance *from = op->from;

	if (op->pauses) {
		if (op->was_running)
			channel_add_gap(channel, (struct gap){ "paused", -1 });
	} else if (from->is_paused) {
		/* For those who have come since the pause. */
		if (!channel->gap_is_known)
			channel_add_gap(channel, (struct gap){ "paused", -1 });
	} else if (cpuset_count(&from->stale) && op->will_run) {
		CPUSET_EACH(cpu, &from->stale)
			channel_add_gap(channel, (struct gap){ "cpu_online", cpu });
		if (!op->is_exact)
			channel_add_gap(channel, (struct gap){ "reattached", -1 });
	} else if (op->will_run &&
		   (!op->is_exact || !op->was_running || op->comes_late || gave_up_pairs)) {
		channel_add_gap(channel, (struct gap){ "reattached", -1 });
	}
}

void sub_op_finish(struct sub_op *op, uint64_t now_ns)
{
	struct instance *from = op->from, *to = op->to;
	bool gave_up_pairs = false;

	for_both(op->stops, evlist_finish);
	if (from && (replaces(op) || op->pauses))
		gave_up_pairs = subscription_stop(from->subscription, now_ns);
	if (from && to && replaces(op))
		hand_over(op);
	for_both(op->starts, evlist_release);
	for_both(op->stops, evlist_release);
	if (from && replaces(op))
		for_both(evlists_of(from), evlist_detach);
	if (!to)
		return;

	adapt_channel(to);
	if (from)
		add_gaps(op, gave_up_pairs);
	else if (to->subscription->channel->retired_ns) /* one who resumes knows of no removal */
		channel_add_gap(to->subscription->channel, (struct gap){ "reattached", -1 });
	to->is_paused = op->pauses;
	if (op->will_run)
		subscription_start(to->subscription, now_ns);
}
