#include "stream/channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/put.h"
#include "stream/recorder.h"

const char *const loss_reason_names[LOSS_REASON_COUNT] = {
	[LOSS_RING_FULL] = "ring_full",     [LOSS_SLOW_READER] = "slow_reader",
	[LOSS_RATE_LIMIT] = "rate_limit",   [LOSS_EXPIRED] = "expired",
	[LOSS_UNDECODABLE] = "undecodable", [LOSS_NO_MEMORY] = "no_memory",
	[LOSS_FEEDBACK] = "feedback",
};

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){ .next_order = 1 };
	list_init(&timeline->changed);
	wallclock_sync(&timeline->clock);
}

struct channel *channel_new(struct timeline *timeline, const char *name, uint64_t first_seq)
{
	struct channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		return NULL;
	snprintf(channel->name, sizeof(channel->name), "%s", name);
	channel->timeline = timeline;
	channel->backlog.first_seq = channel->backlog.next_seq = first_seq;
	list_init(&channel->cursors);
	list_init(&channel->changed_link);
	list_init(&channel->link);
	return channel;
}

void channel_free(struct channel *channel)
{
	if (!channel)
		return;
	list_remove(&channel->changed_link);
	list_remove(&channel->link);
	recorder_free(channel->recorder);
	backlog_clear(&channel->backlog);
	free(channel);
}

static char *put_time_and_end(const struct channel *channel, char *out)
{
	out = wallclock_put(&channel->timeline->clock, clock_mono_ns(),
			    PUT_LITERAL(out, ",\"time\":"));
	return PUT_LITERAL(out, "}\n");
}

char *channel_put_lost(const struct channel *channel, uint64_t seq, uint64_t count,
		       enum loss_reason reason, char *out)
{
	out += sprintf(out,
		       "{\"type\":\"lost\",\"sub\":\"%s\",\"seq\":%" PRIu64 ",\"count\":%" PRIu64
		       ",\"reason\":\"%s\"",
		       channel->name, seq, count, loss_reason_names[reason]);
	return put_time_and_end(channel, out);
}

char *channel_put_gap(const struct channel *channel, struct gap gap, char *out)
{
	out += sprintf(out, "{\"type\":\"gap\",\"sub\":\"%s\",\"reason\":\"%s\"", channel->name,
		       gap.reason);
	if (gap.cpu >= 0)
		out = put_unsigned(PUT_LITERAL(out, ",\"cpu\":"), gap.cpu);
	return put_time_and_end(channel, out);
}

/* If there is no memory for the line, its seqs are skipped, and each reader gets a lost record. */
static void add_line(struct channel *channel, const char *line, const char *end, uint64_t seq_count,
		     uint32_t tag)
{
	uint64_t order = channel->timeline->next_order++;
	char *out = backlog_reserve(&channel->backlog, end - line);

	if (out)
		backlog_commit(&channel->backlog, put_bytes(out, line, end - line), order,
			       seq_count, tag);
	else
		backlog_skip(&channel->backlog, seq_count, order);
	channel_touch(channel);
}

void channel_report_losses(struct channel *channel)
{
	uint64_t count = channel->unreported;
	char line[CHANNEL_LINE_MAX];

	if (!count)
		return;
	channel->unreported = 0;
	add_line(channel, line,
		 channel_put_lost(channel, channel->backlog.next_seq, count,
				  channel->unreported_reason, line),
		 count, channel->unreported_reason);
}

void channel_count_lost(struct channel *channel, enum loss_reason reason, uint64_t count)
{
	channel->lost[reason] += count;
	if (reason != LOSS_NO_MEMORY || !log_is_due(&channel->warned_ns))
		return;
	log_about(LOG_WARNING, channel->name,
		  "%s: losing events, since the daemon gets no memory; free some, or lower "
		  "max_memory",
		  channel->name);
}

void channel_lose(struct channel *channel, enum loss_reason reason, uint64_t count)
{
	if (reason != channel->unreported_reason)
		channel_report_losses(channel);
	channel->unreported_reason = reason;
	channel->unreported += count;
	channel_count_lost(channel, reason, count);
	channel_touch(channel);
}

void channel_add_note(struct channel *channel, const char *line, const char *end)
{
	channel_report_losses(channel);
	add_line(channel, line, end, 0, TAG_NOTE);
}

void channel_add_gap(struct channel *channel, struct gap gap)
{
	char line[CHANNEL_LINE_MAX];

	channel_report_losses(channel);
	channel->gaps++;
	channel->last_gap = gap;
	channel->last_gap_index = channel->backlog.next_index;
	channel->last_gap_seq = channel->backlog.next_seq;
	channel->gap_seen_by_all = true;
	channel_add_note(channel, line, channel_put_gap(channel, gap, line));
}
