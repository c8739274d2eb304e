#include "engine/sub_op.h"

#include "base/cleanup.h"

static bool replaces(const struct sub_op *op)
{
	return op->to != op->from;
}

int sub_op_attach(struct sub_op *op, struct channel_registry *registry, struct drain *drain,
		  struct error *err)
{
	if (!op->to || !replaces(op))
		return 0;

	struct subscription *to = op->to;

	if (op->from)
		to->channel = op->from->channel;
	else if (to->tracer.serial)
		to->channel = channel_new(&registry->timeline, to->spec->name, 0);
	else
		to->channel = registry_get_or_create(registry, to->spec->name);
	if (!to->channel)
		return error_no_memory(err);
	if (to->spec->triggers.count && !to->channel->recorder &&
	    !(to->new_recorder = recorder_new(to->channel)))
		return error_no_memory(err);
	return to->evlist ? evlist_attach(to->evlist, drain, err) : 0;
}

void sub_op_abandon(struct sub_op *op)
{
	if (!op->to || !replaces(op))
		return;
	if (op->to->evlist)
		evlist_detach(op->to->evlist);
	if (!op->from && op->to->tracer.serial)
		channel_free(TAKE(op->to->channel));
}

static void adapt_channel(struct subscription *sub, uint64_t now_ns)
{
	struct channel *channel = sub->channel;

	if (!sub->spec->triggers.count)
		recorder_free(TAKE(channel->recorder));
	else if (sub->new_recorder)
		channel->recorder = TAKE(sub->new_recorder);
	if (channel->recorder) {
		/* What was gathered for some readers must not reach others. */
		if (!acl_includes(&channel->acl, &sub->acl))
			recorder_forget(channel->recorder, now_ns);
		recorder_configure(channel->recorder, sub->spec, now_ns);
	}
	registry_set_acl(channel, &sub->acl);
	/* A capture comes all at once, and its start must stay until readers have had it. */
	backlog_set_limit(&channel->backlog,
			  sub->spec->backlog_bytes * (channel->recorder ? 2 : 1));
}

/*
 * A version that overlaps the one before publishes from its first sample. Any other starts when
 * the transaction finishes, since until then only some of its events may be enabled.
 */
void sub_op_commit(struct sub_op *op, uint64_t now_ns)
{
	struct subscription *from = op->from, *to = op->to;

	op->was_running = from && from->evlist && !from->is_paused;
	op->will_run = sub_op_evlist(op) && !op->pauses;
	if (to && !op->keeps_evlist)
		subscription_set_handler(to);
	if (op->keeps_evlist && op->was_running == op->will_run)
		return;

	if (op->was_running) {
		op->stops = from->evlist;
		evlist_hold(op->stops, NULL);
		/* Its events stop one by one, so a later end may not be its start's own. */
		from->last_end_ns = now_ns;
	}
	op->overlaps = op->was_running && op->will_run && subscription_may_overlap(to, from);
	if (op->will_run) {
		op->starts = sub_op_evlist(op);
		source_list_distrust(&to->sources);
		evlist_hold(op->starts, op->overlaps ? op->stops : NULL);
	}
	if (op->overlaps) {
		adapt_channel(to, now_ns);
		to->channel->old_acl = &from->acl;
		subscription_start(to, now_ns);
	}
}

void sub_op_switch(struct sub_op *op)
{
	if (op->starts)
		op->to->misses = source_list_misses(&op->to->sources);
	op->is_exact = evlist_switch(op->stops, op->starts);
	if (op->starts)
		source_list_upkeep(&op->to->sources);
}

static void hand_over(struct sub_op *op, uint64_t now_ns)
{
	struct subscription *from = op->from, *to = op->to;

	if (op->keeps_evlist) {
		to->evlist = TAKE(from->evlist);
		if (!op->starts) {
			to->misses = from->misses;
			source_list_inherit(&to->sources, &from->sources);
		}

		subscription_set_handler(to);
	}
	subscription_inherit(to, from);

	/* What the old version published during the overlap was meant for its own ACL. */
	to->channel->old_acl = NULL;
	if (op->overlaps && op->from->acl.count && !acl_equal(&op->from->acl, &op->to->acl))
		channel_hide_past(to->channel);
	if (op->overlaps && to->channel->recorder && !acl_includes(&from->acl, &to->acl))
		recorder_forget(to->channel->recorder, now_ns);
}

static void add_gaps(const struct sub_op *op, bool gave_up_pairs)
{
	struct channel *channel = op->to->channel;
	const struct subscription *from = op->from;

	if (op->pauses) {
		if (op->was_running)
			channel_add_gap(channel, (struct gap){ "paused", -1 });
	} else if (from->is_paused) {
		/* Readers that have come since the pause have not seen its gap. */
		if (!channel->gap_seen_by_all)
			channel_add_gap(channel, (struct gap){ "paused", -1 });
	} else if (cpuset_count(&from->stale) && op->will_run) {
		CPUSET_EACH(cpu, &from->stale)
			channel_add_gap(channel, (struct gap){ "cpu_online", cpu });
		if (!op->is_exact || !op->was_running)
			channel_add_gap(channel, (struct gap){ "reattached", -1 });
	} else if (op->will_run &&
		   (!op->is_exact || !op->was_running || op->missed_hits || gave_up_pairs)) {
		channel_add_gap(channel, (struct gap){ "reattached", -1 });
	}
}

void sub_op_finish(struct sub_op *op, uint64_t now_ns)
{
	struct subscription *from = op->from, *to = op->to;
	bool gave_up_pairs = false;

	if (op->stops)
		evlist_finish(op->stops);
	if (from && (replaces(op) || op->pauses))
		gave_up_pairs = subscription_stop(from, now_ns);
	if (from && to && replaces(op))
		hand_over(op, now_ns);
	if (op->starts)
		evlist_release(op->starts);
	if (op->stops)
		evlist_release(op->stops);
	if (from && from->evlist && replaces(op))
		evlist_detach(from->evlist);
	if (from && !to)
		recorder_free(TAKE(from->channel->recorder));
	if (!to)
		return;

	adapt_channel(to, now_ns);
	if (from)
		add_gaps(op, gave_up_pairs);
	else if (to->channel->retired_ns) /* A reader that resumes has not heard of the removal. */
		channel_add_gap(to->channel, (struct gap){ "reattached", -1 });
	to->is_paused = op->pauses;
	if (op->will_run)
		subscription_start(to, now_ns);
}
