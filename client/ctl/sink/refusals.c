#include "ctl/sink/refusals.h"

#include "ctl/base/value.h"

struct refusal refusal_of(const struct tpd_record *record)
{
	struct refusal refusal = { .has_seq = record->count, record->seq, record->count };

	memcpy(refusal.sub, record->sub, strnlen(record->sub, sizeof(refusal.sub) - 1));
	return refusal;
}

/* The ranges may overlap, since one summary can be in several requests. */
static bool join(struct refusal *earlier, const struct refusal *later)
{
	uint64_t end = earlier->seq + earlier->count;

	if (strcmp(earlier->sub, later->sub) != 0 || strcmp(earlier->reason, later->reason) != 0 ||
	    earlier->has_seq != later->has_seq || !earlier->count != !later->count ||
	    (later->has_seq && (later->seq < earlier->seq || later->seq > end)))
		return false;
	if (later->has_seq)
		earlier->count = MAX(end, later->seq + later->count) - earlier->seq;
	else
		earlier->count += later->count;
	earlier->time_ns = later->time_ns;
	return true;
}

static bool join_any(struct refusals *refusals, const struct refusal *refusal)
{
	for (size_t i = refusals->count; i-- > 0;)
		if (join(&refusals->list[i], refusal))
			return true;
	return false;
}

void refusals_add(struct refusals *refusals, struct refusal refusal)
{
	if (join_any(refusals, &refusal))
		return;
	/* There are only two such entries, a count and a gap, and the list has room for both. */
	if (refusals->count >= REFUSALS_MAX) {
		refusal = (struct refusal){ .count = refusal.count, "refused", refusal.time_ns };
		if (join_any(refusals, &refusal))
			return;
	}
	refusals->list[refusals->count++] = refusal;
}

struct tpd_record refusal_as_record(const struct refusal *refusal, const char *run)
{
	struct tpd_record record = { refusal->count ? TPD_LOST : TPD_GAP,
				     .host = "",
				     .run = run,
				     .sub = refusal->sub,
				     .seq = refusal->seq,
				     .count = refusal->count };
	OWNED *tree = must(json_object_new_object());

	value_set_string(tree, "type", refusal->count ? "lost" : "gap");
	if (refusal->sub[0])
		value_set_string(tree, "sub", refusal->sub);
	if (refusal->has_seq)
		value_set_uint64(tree, "seq", refusal->seq);
	if (refusal->count)
		value_set_uint64(tree, "count", refusal->count);
	value_set_string(tree, "reason", refusal->reason);
	value_set_string(tree, "time", clock_format_rfc3339(refusal->time_ns).text);
	record = value_as_record(&record, tree);
	record.json = must(strdup(record.json));
	return record;
}
