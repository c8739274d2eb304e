#include "stream/channel_registry.h"

#include <fnmatch.h>
#include <string.h>

void registry_init(struct channel_registry *registry)
{
	*registry = (struct channel_registry){ 0 };
	timeline_init(&registry->timeline);
	list_init(&registry->listed);
	list_init(&registry->retired);
	list_init(&registry->readers);
	list_init(&registry->ready);
}

void registry_clear(struct channel_registry *registry)
{
	LIST_EACH(struct channel, channel, &registry->listed, link)
		channel_free(channel);
	LIST_EACH(struct channel, channel, &registry->retired, link)
		channel_free(channel);
	notices_clear(&registry->notices);
}

static struct channel *find_in(const struct list *channels, const char *name)
{
	LIST_EACH(struct channel, channel, channels, link)
		if (strcmp(channel->name, name) == 0)
			return channel;
	return NULL;
}

struct channel *registry_find(const struct channel_registry *registry, const char *name,
			      const struct peer_creds *creds)
{
	struct channel *channel = find_in(&registry->listed, name);

	return channel && acl_admits(&channel->acl, creds) ? channel : NULL;
}

struct channel *registry_get_or_create(struct channel_registry *registry, const char *name)
{
	struct channel *channel = find_in(&registry->retired, name);

	if (!channel) {
		channel = channel_new(&registry->timeline, name, registry->first_seq);
		if (!channel)
			return NULL;
		registry->retired_count++;
	}
	/* At the end of the retired list, registry_sweep() cannot free it before it is listed. */
	list_remove(&channel->link);
	list_append(&registry->retired, &channel->link);
	return channel;
}

void registry_set_acl(struct channel *channel, const struct acl *acl)
{
	if (acl_equal(&channel->acl, acl))
		return;
	channel_report_losses(channel);
	/* Records that everyone could read need not be hidden from the new readers. */
	if (channel->acl.count)
		channel_hide_past(channel);
	channel->acl = *acl;
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		if (!acl_admits(acl, cursor->reader->creds))
			reader_drop(cursor);
}

bool registry_name_matches(const struct strv *patterns, const char *name)
{
	STRV_EACH(pattern, patterns)
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	return !patterns->count;
}

static bool wants(const struct reader *reader, const struct channel *channel)
{
	return acl_admits(&channel->acl, reader->creds) &&
	       (!channel->old_acl || acl_admits(channel->old_acl, reader->creds)) &&
	       registry_name_matches(&reader->patterns, channel->name);
}

/*
 * Without memory for a cursor, the connection fails. The reader would otherwise miss records
 * unawares.
 */
static void follow_if_wanted(struct reader *reader, struct channel *channel)
{
	if (wants(reader, channel) && !reader_follow(reader, channel))
		reader->own.failed = true;
}

void registry_list(struct channel_registry *registry, struct channel *channel)
{
	if (!channel->is_listed) {
		list_remove(&channel->link);
		list_append(&registry->listed, &channel->link);
		registry->retired_count--;
		channel->is_listed = true;
	}
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		cursor->reader->has_cursor = true;
	LIST_EACH(struct reader, reader, &registry->readers, registry_link) {
		if (!reader->has_cursor)
			follow_if_wanted(reader, channel);
		reader->has_cursor = false;
	}
}

void registry_retire(struct channel_registry *registry, struct channel *channel, uint64_t now_ns)
{
	channel_report_losses(channel);
	list_remove(&channel->link);
	list_append(&registry->retired, &channel->link);
	registry->retired_count++;
	channel->is_listed = false;
	channel->retired_ns = now_ns;
}

void registry_drop_finished(struct channel *channel)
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

static bool has_active_reader(const struct channel *channel, uint64_t now_ns)
{
	LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
		if (now_ns < MAX(channel->retired_ns, cursor->reader->progress_ns) +
				     REGISTRY_RETIRED_KEEP_NS)
			return true;
	return false;
}

bool registry_sweep(struct channel_registry *registry, uint64_t now_ns)
{
	bool hold_records = false;

	LIST_EACH(struct channel, channel, &registry->retired, link) {
		registry_drop_finished(channel);
		if (registry->retired_count > REGISTRY_RETIRED_MAX) {
			LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link)
				reader_drop(cursor);
			registry->first_seq = MAX(registry->first_seq, channel_next_seq(channel));
			registry->retired_count--;
			channel_free(channel);
		} else if (!has_active_reader(channel, now_ns)) {
			backlog_clear(&channel->backlog);
		} else {
			hold_records = true;
		}
	}
	return hold_records;
}

int registry_subscribe(struct channel_registry *registry, struct reader *reader,
		       struct strv *patterns)
{
	reader->patterns = *patterns;
	*patterns = (struct strv){ 0 };
	reader->notices = &registry->notices;
	reader->notice_index = registry->notices.next_index;
	list_append(&registry->readers, &reader->registry_link);
	LIST_EACH(struct channel, channel, &registry->listed, link)
		if (wants(reader, channel) && !reader_follow(reader, channel))
			return -ENOMEM;
	return 0;
}

void registry_recheck_acls(struct channel_registry *registry, struct reader *reader)
{
	LIST_EACH(struct cursor, cursor, &reader->cursors, reader_link)
		if (!acl_admits(&cursor->channel->acl, reader->creds))
			reader_drop(cursor);
	LIST_EACH(struct channel, channel, &registry->listed, link)
		if (reader->notices && !reader_find(reader, channel))
			follow_if_wanted(reader, channel);
}

void registry_mark_ready(struct channel_registry *registry, struct reader *reader)
{
	if (!reader->is_blocked && list_empty(&reader->ready_link))
		list_append(&registry->ready, &reader->ready_link);
}

void registry_add_notice(struct channel_registry *registry, struct notice *notice)
{
	uint64_t wanted_index = registry->notices.next_index;

	LIST_EACH(struct channel, channel, &registry->timeline.changed, changed_link)
		channel_report_losses(channel);
	LIST_EACH(struct reader, reader, &registry->readers, registry_link) {
		wanted_index = MIN(wanted_index, reader->notice_index);
		registry_mark_ready(registry, reader);
	}
	notice->order = registry->timeline.next_order++;
	notices_add(&registry->notices, notice, wanted_index);
}

void registry_flush(struct channel_registry *registry)
{
	LIST_EACH(struct channel, channel, &registry->timeline.changed, changed_link) {
		channel_report_losses(channel);
		list_remove(&channel->changed_link);
		LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link) {
			reader_notify(cursor);
			registry_mark_ready(registry, cursor->reader);
		}
	}
	while (!list_empty(&registry->ready)) {
		struct reader *reader =
			CONTAINER_OF(registry->ready.next, struct reader, ready_link);

		list_remove(&reader->ready_link);
		reader->ready(reader);
	}
}
