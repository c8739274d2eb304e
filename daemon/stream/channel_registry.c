#include "stream/channel_registry.h"

#include <fnmatch.h>
#include <string.h>

void hub_init(struct hub *hub)
{
	*hub = (struct hub){ 0 };
	timeline_init(&hub->timeline);
	list_init(&hub->listed);
	list_init(&hub->retired);
	list_init(&hub->readers);
	list_init(&hub->ready);
}

void hub_clear(struct hub *hub)
{
	LIST_EACH(struct channel, channel, &hub->listed, link)
		channel_free(channel);
	LIST_EACH(struct channel, channel, &hub->retired, link)
		channel_free(channel);
	notices_clear(&hub->notices);
}

static struct channel *find_in(const struct list *channels, const char *name)
{
	LIST_EACH(struct channel, channel, channels, link)
		if (strcmp(channel->name, name) == 0)
			return channel;
	return NULL;
}

struct channel *hub_find(const struct hub *hub, const char *name, const struct viewer *viewer)
{
	struct channel *channel = find_in(&hub->listed, name);

	return channel && audience_admits(&channel->audience, viewer) ? channel : NULL;
}

struct channel *hub_provide(struct hub *hub, const char *name)
{
	struct channel *channel = find_in(&hub->retired, name);

	if (!channel) {
		channel = channel_new(&hub->timeline, name, hub->first_seq);
		if (!channel)
			return NULL;
		hub->retired_count++;
	}
	/* As the newest of the retired, it is not forgotten before it is listed. */
	list_remove(&channel->link);
	list_append(&hub->retired, &channel->link);
	return channel;
}

void hub_set_audience(struct channel *channel, const struct audience *audience)
{
	if (audience_equal(&channel->audience, audience))
		return;
	channel_report_losses(channel);
	/* What everyone could read needs no hiding. */
	if (channel->audience.count)
		channel->audience_seq = channel->backlog.next_seq;
	channel->audience = *audience;
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		if (!audience_admits(audience, cursor->reader->viewer))
			reader_drop(cursor);
}

bool hub_name_matches(const struct strv *patterns, const char *name)
{
	STRV_EACH(pattern, patterns)
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	return !patterns->count;
}

static bool wants(const struct reader *reader, const struct channel *channel)
{
	return audience_admits(&channel->audience, reader->viewer) &&
	       (!channel->old_audience || audience_admits(channel->old_audience, reader->viewer)) &&
	       hub_name_matches(&reader->patterns, channel->name);
}

/* A reader must not seem to follow what it does not, so without memory its connection fails. */
static void offer(struct reader *reader, struct channel *channel)
{
	if (wants(reader, channel) && !reader_follow(reader, channel))
		reader->own.failed = true;
}

void hub_list(struct hub *hub, struct channel *channel)
{
	if (!channel->is_listed) {
		list_remove(&channel->link);
		list_append(&hub->listed, &channel->link);
		hub->retired_count--;
		channel->is_listed = true;
	}
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		cursor->reader->is_marked = true;
	LIST_EACH(struct reader, reader, &hub->readers, hub_link) {
		if (!reader->is_marked)
			offer(reader, channel);
		reader->is_marked = false;
	}
}

void hub_retire(struct hub *hub, struct channel *channel, uint64_t now_ns)
{
	channel_report_losses(channel);
	list_remove(&channel->link);
	list_append(&hub->retired, &channel->link);
	hub->retired_count++;
	channel->is_listed = false;
	channel->retired_ns = now_ns;
}

void hub_drop_finished(struct channel *channel)
{
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link) {
		struct reader *reader = cursor->reader;

		if (cursor_order(cursor) != CURSOR_NO_ORDER)
			continue;
		reader_drop(cursor);
		if (!reader->cursor_count && !reader->notices && !reader->is_blocked)
			reader->ready(reader);
	}
}

static bool is_awaited(const struct channel *channel, uint64_t now_ns)
{
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		if (now_ns <
		    MAX(channel->retired_ns, cursor->reader->progress_ns) + HUB_RETIRED_KEEP_NS)
			return true;
	return false;
}

bool hub_sweep(struct hub *hub, uint64_t now_ns)
{
	bool hold_records = false;

	LIST_EACH(struct channel, channel, &hub->retired, link) {
		hub_drop_finished(channel);
		if (hub->retired_count > HUB_RETIRED_MAX) {
			LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
				reader_drop(cursor);
			hub->first_seq = MAX(hub->first_seq, channel_next_seq(channel));
			hub->retired_count--;
			channel_free(channel);
		} else if (!is_awaited(channel, now_ns)) {
			backlog_clear(&channel->backlog);
		} else {
			hold_records = true;
		}
	}
	return hold_records;
}

int hub_subscribe(struct hub *hub, struct reader *reader, struct strv *patterns)
{
	reader->patterns = *patterns;
	*patterns = (struct strv){ 0 };
	reader->notices = &hub->notices;
	reader->notice_index = hub->notices.next_index;
	list_append(&hub->readers, &reader->hub_link);
	LIST_EACH(struct channel, channel, &hub->listed, link)
		if (wants(reader, channel) && !reader_follow(reader, channel))
			return -ENOMEM;
	return 0;
}

void hub_review(struct hub *hub, struct reader *reader)
{
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		if (!audience_admits(&cursor->channel->audience, reader->viewer))
			reader_drop(cursor);
	LIST_EACH(struct channel, channel, &hub->listed, link)
		if (reader->notices && !reader_find(reader, channel))
			offer(reader, channel);
}

static void mark_ready(struct reader *reader, struct list *ready)
{
	if (!reader->is_blocked && list_empty(&reader->ready_link))
		list_append(ready, &reader->ready_link);
}

void hub_announce(struct hub *hub, struct notice *notice)
{
	uint64_t wanted_index = hub->notices.next_index;

	LIST_EACH(struct channel, channel, &hub->timeline.changed, changed_link)
		channel_report_losses(channel);
	LIST_EACH(struct reader, reader, &hub->readers, hub_link) {
		wanted_index = MIN(wanted_index, reader->notice_index);
		mark_ready(reader, &hub->ready);
	}
	notice->order = hub->timeline.next_order++;
	notices_add(&hub->notices, notice, wanted_index);
}

void hub_flush(struct hub *hub)
{
	LIST_EACH(struct channel, channel, &hub->timeline.changed, changed_link) {
		channel_report_losses(channel);
		list_remove(&channel->changed_link);
		LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link) {
			reader_notify(cursor);
			mark_ready(cursor->reader, &hub->ready);
		}
	}
	while (!list_empty(&hub->ready)) {
		struct reader *reader = CONTAINER_OF(hub->ready.next, struct reader, ready_link);

		list_remove(&reader->ready_link);
		reader->ready(reader);
	}
}
