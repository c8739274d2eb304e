/*
 * tail --since. The daemon sends all that it still holds. This drops the part that is too old, and
 * says so if the daemon's records do not reach back as far as was asked.
 */
#include "ctl/input/input.h"
#include "ctl/net/request.h"
#include "ctl/view/format.h"

struct since_filter {
	struct filter filter;
	const struct ctl *ctl;
	uint64_t start_ns;
	/* Sets of subscriptions. */
	json_object
		*stored;    /* those in the history, which tells how far back it reaches; or NULL */
	json_object *seen;  /* those that have had a numbered record */
	json_object *begun; /* those of which nothing more is dropped */
	json_object *hello_tree;
	struct tpd_record hello;
};

static void check_uptime(const struct since_filter *self)
{
	OWNED *status = request_status(self->ctl);
	uint64_t started_ns = clock_wall_ns() - value_uint64(status, "uptime_ns");

	if (status && started_ns > self->start_ns)
		notify("the daemon started at %s, and holds nothing older",
		       format_time(started_ns).text);
}

/* If a subscription's oldest record is too new and is not its first, the backlog has lost others.
 */
static void check_oldest(struct since_filter *self, const struct tpd_record *record, uint64_t ns)
{
	if (!record->count || value_member(self->seen, record->sub))
		return;
	value_set_uint64(self->seen, record->sub, 1);
	if (record->seq > 0 && ns > self->start_ns && !value_member(self->stored, record->sub))
		notify("%s: the backlog reaches back only to %s, and has dropped %" PRIu64
		       " earlier records; raise 'backlog' to keep more",
		       record->sub, format_time(ns).text, record->seq);
}

/* A hello says where each ledger starts. The records dropped here would then look missing. */
static const struct tpd_record *take_hello(struct since_filter *self,
					   const struct tpd_record *hello)
{
	json_object *starts = must(json_object_new_object());

	if (!self->hello_tree && !self->stored)
		check_uptime(self);
	json_object_put(self->hello_tree);
	self->hello_tree = must(json_tokener_parse(hello->json));
	MEMBERS_EACH(entry, value_at(self->hello_tree, "subscriptions"))
		if (value_member(self->begun, MEMBER_NAME(entry)))
			value_set(starts, MEMBER_NAME(entry), json_object_get(MEMBER_VALUE(entry)));
	value_set(self->hello_tree, "subscriptions", starts);
	self->hello = value_as_record(hello, self->hello_tree);
	return self->ctl->json ? &self->hello : hello;
}

/*
 * Nothing is dropped after a subscription's first record that passes, so its ledger has no hole,
 * and a capture comes with all of its window.
 */
static const struct tpd_record *since_apply(struct filter *filter, const struct tpd_record *record)
{
	struct since_filter *self = (struct since_filter *)filter;
	char time[64];
	uint64_t ns;

	if (record->type == TPD_HELLO)
		return take_hello(self, record);
	if (!record->sub[0] || value_member(self->begun, record->sub) ||
	    tpd_record_string(record, "time", time, sizeof(time)) < 0 ||
	    !clock_parse_rfc3339(time, &ns))
		return record;
	check_oldest(self, record, ns);
	if (ns < self->start_ns)
		return NULL;
	/* A restart gap has the time of its sending, and older records follow it. */
	if (record->type != TPD_GAP)
		value_set_uint64(self->begun, record->sub, 1);
	return record;
}

static void since_close(struct filter *filter)
{
	struct since_filter *self = (struct since_filter *)filter;

	json_object_put(self->hello_tree);
	json_object_put(self->stored);
	json_object_put(self->seen);
	json_object_put(self->begun);
}

struct filter *filter_open_since(const struct ctl *ctl, uint64_t start_ns, json_object *stored_subs)
{
	return NEW(struct since_filter, { since_apply, .close = since_close }, ctl, start_ns,
		   json_object_get(stored_subs), .seen = must(json_object_new_object()),
		   .begun = must(json_object_new_object()));
}
