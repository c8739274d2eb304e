#include "engine/sub_op.h"

#include "base/cleanup.h"

static struct feeds feeds_of(const struct instance *instance)
{
	return (struct feeds){ instance->subscription->feed, instance->subscription->companion };
}

static void for_both(struct feeds feeds, void (*call)(struct feed *feed))
{
	if (feeds.main)
		call(feeds.main);
	if (feeds.companion)
		call(feeds.companion);
}

static bool replaces(const struct step *step)
{
	return step->to != step->from;
}

int step_attach(struct step *step, struct hub *hub, struct pump *pump, struct error *err)
{
	if (!step->to || !replaces(step))
		return 0;

	struct subscription *subscription = step->to->subscription;
	const char *name = subscription->spec->name;

	if (step->from)
		subscription->channel = step->from->subscription->channel;
	else if (step->to->tracer.serial)
		subscription->channel = channel_new(&hub->timeline, name, 0);
	else
		subscription->channel = hub_provide(hub, name);
	if (!subscription->channel)
		return error_no_memory(err);

	int r = subscription->feed ? feed_attach(subscription->feed, pump, err) : 0;
	if (r == 0 && subscription->companion)
		r = feed_attach(subscription->companion, pump, err);
	return r;
}

void step_abandon(struct step *step)
{
	if (!step->to || !replaces(step))
		return;
	for_both(feeds_of(step->to), feed_detach);
	if (!step->from && step->to->tracer.serial)
		channel_free(TAKE(step->to->subscription->channel));
}

static void hold_alone(struct feed *feed)
{
	feed_hold(feed, NULL);
}

static void adapt_channel(const struct instance *instance)
{
	struct channel *channel = instance->subscription->channel;

	hub_set_audience(channel, &instance->audience);
	backlog_set_limit(&channel->backlog, instance_spec(instance)->backlog_bytes);
}

/*
 * A version that overlaps the one before publishes from its first sample. Any other starts when
 * the step finishes, since until then only some of its events may be enabled.
 */
void step_commit(struct step *step, uint64_t now_ns)
{
	struct instance *from = step->from, *to = step->to, *owner = step->keeps_feeds ? from : to;

	step->was_running = from && from->subscription->feed && !from->is_paused;
	step->will_run = owner && owner->subscription->feed && !step->pauses;
	if (to && !step->keeps_feeds)
		subscription_listen(to->subscription);
	if (step->keeps_feeds && step->was_running == step->will_run)
		return;

	if (step->was_running) {
		step->stops = feeds_of(from);
		for_both(step->stops, hold_alone);
		subscription_end_pairs(from->subscription, now_ns);
	}
	if (step->will_run) {
		step->starts = feeds_of(owner);
		for_both(step->starts, hold_alone);
	}
	step->overlaps = step->was_running && step->will_run && instance_may_overlap(to, from);
	if (step->overlaps) {
		feed_hold(step->starts.main, step->stops.main);
		adapt_channel(to);
		to->subscription->channel->old_audience = &from->audience;
		subscription_start(to->subscription, now_ns);
	}
}

/* The kernel writes to the event that was enabled last first, and context must precede a sample. */
void step_switch(struct step *step)
{
	step->is_exact = feed_switch(step->stops.main, step->starts.main);
	feed_switch(NULL, step->starts.companion);
	feed_switch(step->stops.companion, NULL);
}

static void hand_over(struct step *step)
{
	struct subscription *from = step->from->subscription, *to = step->to->subscription;

	if (step->keeps_feeds) {
		to->feed = TAKE(from->feed);
		to->companion = TAKE(from->companion);
		subscription_listen(to);
	}
	subscription_inherit(to, from);

	/* What the old version published during the overlap was meant for its own audience. */
	to->channel->old_audience = NULL;
	if (step->overlaps && step->from->audience.count &&
	    !audience_equal(&step->from->audience, &step->to->audience))
		to->channel->audience_seq = to->channel->backlog.next_seq;
}

static void add_gaps(const struct step *step, bool gave_up_pairs)
{
	struct channel *channel = step->to->subscription->channel;
	const struct instance *from = step->from;

	if (step->pauses) {
		if (step->was_running)
			channel_add_gap(channel, (struct gap){ "paused", -1 });
	} else if (from->is_paused) {
		/* For those who have come since the pause. */
		if (!channel->gap_is_known)
			channel_add_gap(channel, (struct gap){ "paused", -1 });
	} else if (cpuset_count(&from->stale) && step->will_run) {
		CPUSET_EACH(cpu, &from->stale)
			channel_add_gap(channel, (struct gap){ "cpu_online", cpu });
		if (!step->is_exact)
			channel_add_gap(channel, (struct gap){ "reattached", -1 });
	} else if (step->will_run &&
		   (!step->is_exact || !step->was_running || step->comes_late || gave_up_pairs)) {
		channel_add_gap(channel, (struct gap){ "reattached", -1 });
	}
}

void step_finish(struct step *step, uint64_t now_ns)
{
	struct instance *from = step->from, *to = step->to;
	bool gave_up_pairs = false;

	for_both(step->stops, feed_finish);
	if (from && (replaces(step) || step->pauses))
		gave_up_pairs = subscription_stop(from->subscription, now_ns);
	if (from && to && replaces(step))
		hand_over(step);
	for_both(step->starts, feed_release);
	for_both(step->stops, feed_release);
	if (from && replaces(step))
		for_both(feeds_of(from), feed_detach);
	if (!to)
		return;

	adapt_channel(to);
	if (from)
		add_gaps(step, gave_up_pairs);
	else if (to->subscription->channel->retired_ns) /* one who resumes knows of no removal */
		channel_add_gap(to->subscription->channel, (struct gap){ "reattached", -1 });
	to->is_paused = step->pauses;
	if (step->will_run)
		subscription_start(to->subscription, now_ns);
}
