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
	bool dropping;       /* until a numbered record has passed */
	json_object *unseen; /* the first hello's subscriptions that have had no record yet */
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

/* If a subscription's oldest record is too new and is not its first, others have left the backlog.
 */
static void check_oldest(struct since_filter *self, const struct tpd_record *record, uint64_t ns)
{
	if (!record->count || !value_member(self->unseen, record->sub))
		return;
	json_object_object_del(self->unseen, record->sub);
	if (record->seq > 0 && ns > self->start_ns)
		notify("%s: the backlog reaches back only to %s, and has dropped %" PRIu64
		       " earlier records; raise 'backlog' to keep more",
		       record->sub, format_time(ns).text, record->seq);
}

/* A hello says where each ledger starts. The records dropped here would then look missing. */
static const struct tpd_record *take_hello(struct since_filter *self,
					   const struct tpd_record *hello)
{
	json_object_put(self->hello_tree);
	self->hello_tree = must(json_tokener_parse(hello->json));
	if (!self->unseen) {
		self->unseen = json_object_get(value_at(self->hello_tree, "subscriptions"));
		check_uptime(self);
	}
	value_set(self->hello_tree, "subscriptions", json_object_new_object());
	self->hello = value_as_record(hello, self->hello_tree);
	return self->ctl->json ? &self->hello : hello;
}

/* Nothing is dropped after the first numbered record that passes, so the ledgers have no holes. */
static const struct tpd_record *since_apply(struct filter *filter, const struct tpd_record *record)
{
	struct since_filter *self = (struct since_filter *)filter;
	char time[64];
	uint64_t ns;

	if (self->dropping && record->type == TPD_HELLO)
		return take_hello(self, record);
	if ((!self->dropping && !value_member(self->unseen, record->sub)) ||
	    tpd_record_string(record, "time", time, sizeof(time)) < 0 ||
	    !clock_parse_rfc3339(time, &ns))
		return record;
	check_oldest(self, record, ns);
	if (self->dropping && ns < self->start_ns)
		return NULL;
	self->dropping &= record->count == 0;
	return record;
}

static void since_close(struct filter *filter)
{
	json_object_put(((struct since_filter *)filter)->hello_tree);
	json_object_put(((struct since_filter *)filter)->unseen);
}

struct filter *filter_open_since(const struct ctl *ctl, uint64_t start_ns)
{
	return NEW(struct since_filter, { since_apply, .close = since_close }, ctl, start_ns,
		   .dropping = true);
}
