#include "ctl/sink/batch.h"

#include "ctl/base/value.h"
#include "ctl/net/nats_config.h"

#define BATCH_BYTES_MAX (1 << 20)

/* Returns ,"host":"...","run":"..."} and a newline. It changes only when the daemon restarts. */
static const char *origin_members(const struct tpd_record *record)
{
	static char members[4096], run[256];

	if (!members[0] || record->type == TPD_HELLO || strcmp(run, record->run) != 0) {
		OWNED *origin = must(json_object_new_object());

		value_set_string(origin, "host", record->host);
		value_set_string(origin, "run", record->run);
		snprintf(members, sizeof(members), ",%s\n", value_json(origin) + 1);
		snprintf(run, sizeof(run), "%s", record->run);
	}
	return members;
}

static char *keep(char **end, const char *text)
{
	char *start = *end;

	*end = stpcpy(start, text) + 1;
	return start;
}

/* One allocation holds the line and the names. */
static struct tpd_record copy_with_origin(const struct tpd_record *record)
{
	const char *origin = origin_members(record);
	const char *ending = record->type == TPD_HELLO ? "}\n" : origin;
	struct tpd_record copy = *record;
	char *json = must(malloc(record->length + strlen(ending) + strlen(record->host) +
				 strlen(record->run) + strlen(record->sub) + 4));
	char *end = mempcpy(json, record->json, record->length - 1);

	keep(&end, ending);
	copy.json = json;
	copy.length = end - json - 2;
	copy.host = keep(&end, record->host);
	copy.run = keep(&end, record->run);
	copy.sub = keep(&end, record->sub);
	return copy;
}

void batch_add(struct batch *batch, const struct tpd_record *record)
{
	batch->items[batch->count++] =
		(struct batch_item){ copy_with_origin(record), .own_length = record->length };
	batch->bytes += record->length;
}

bool batch_is_full(const struct batch *batch)
{
	return batch->count == BATCH_RECORDS_MAX || batch->bytes >= BATCH_BYTES_MAX;
}

void batch_clear(struct batch *batch)
{
	while (batch->count > 0)
		free((char *)batch->items[--batch->count].record.json);
	batch->bytes = 0;
}

/* Gives the item another record, whose text is that of tree. Its names may be the item's own. */
static void replace(struct batch_item *item, const struct tpd_record *record, json_object *tree)
{
	struct tpd_record fresh = value_as_record(record, tree);
	char *original = (char *)item->record.json;

	item->record = copy_with_origin(&fresh);
	item->own_length = fresh.length;
	free(original);
}

void batch_replace_oversized(struct batch_item *item)
{
	struct tpd_record lost = item->record;
	char time[64] = "";

	notify("a record of %zu bytes is too large for the destination", lost.length);
	if (lost.type != TPD_EVENT && lost.type != TPD_SUMMARY) {
		item->delivered = true;
		return;
	}

	OWNED *tree = must(json_object_new_object());

	tpd_record_string(&lost, "time", time, sizeof(time));
	value_set_string(tree, "type", "lost");
	value_set_string(tree, "sub", lost.sub);
	value_set_uint64(tree, "seq", lost.seq);
	value_set_uint64(tree, "count", lost.count);
	value_set_string(tree, "reason", "too_large");
	value_set_string(tree, "time", time);
	lost.type = TPD_LOST;
	replace(item, &lost, tree);
}

void batch_trim_loss(struct batch_item *item, uint64_t seq)
{
	struct tpd_record lost = item->record;
	OWNED *tree = must(json_tokener_parse(lost.json));

	lost.count -= seq - lost.seq;
	lost.seq = seq;
	value_set_uint64(tree, "seq", lost.seq);
	value_set_uint64(tree, "count", lost.count);
	json_object_object_del(tree, "host");
	json_object_object_del(tree, "run");
	replace(item, &lost, tree);
}

static uint64_t hash_text(const char *text, size_t length)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
	return hash;
}

/*
 * The id of a loss includes its count. After a restart, a loss can start at a seq that was already
 * stored as an event. With the same id the server would drop it, and hide the rest of its range.
 */
struct record_id record_id(const struct tpd_record *record)
{
	char run[128], sub[128];
	struct record_id id;

	nats_make_token(run, sizeof(run), record->run);
	nats_make_token(sub, sizeof(sub), record->sub);
	if (!record->count)
		snprintf(id.text, sizeof(id.text), "%s#%" PRIx64, run,
			 hash_text(record->json, record->length));
	else if (record->type == TPD_LOST)
		snprintf(id.text, sizeof(id.text), "%s:%s:%" PRIu64 "+%" PRIu64, run, sub,
			 record->seq, record->count);
	else
		snprintf(id.text, sizeof(id.text), "%s:%s:%" PRIu64, run, sub, record->seq);
	return id;
}
