/*
 * tail --since. The daemon sends all that it still holds, and this drops the part that is too old.
 */
#include "ctl/input/input.h"

struct since_filter {
	struct filter filter;
	uint64_t start_ns; /* 0 once a numbered record has passed */
	bool json;
	json_object *hello_tree;
	struct tpd_record hello;
};

/* A hello says where each ledger starts. The records dropped here would then look missing. */
static const struct tpd_record *without_starts(struct since_filter *self,
					       const struct tpd_record *hello)
{
	json_object_put(self->hello_tree);
	self->hello_tree = must(json_tokener_parse(hello->json));
	value_set(self->hello_tree, "subscriptions", json_object_new_object());
	self->hello = value_as_record(hello, self->hello_tree);
	return &self->hello;
}

/* Nothing is dropped after the first numbered record that passes, so the ledgers have no holes. */
static const struct tpd_record *since_apply(struct filter *filter, const struct tpd_record *record)
{
	struct since_filter *self = (struct since_filter *)filter;
	char time[64];
	uint64_t ns;

	if (self->start_ns && record->type == TPD_HELLO && self->json)
		return without_starts(self, record);
	if (!self->start_ns || tpd_record_string(record, "time", time, sizeof(time)) < 0 ||
	    !clock_parse_rfc3339(time, &ns))
		return record;
	if (ns < self->start_ns)
		return NULL;
	if (record->count > 0)
		self->start_ns = 0;
	return record;
}

static void since_close(struct filter *filter)
{
	json_object_put(((struct since_filter *)filter)->hello_tree);
}

struct filter *filter_open_since(const struct ctl *ctl, uint64_t start_ns)
{
	return NEW(struct since_filter, { since_apply, .close = since_close }, start_ns,
		   .json = ctl->json);
}
