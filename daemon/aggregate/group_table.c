#include "aggregate/group_table.h"

#include <errno.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/table.h"

#define NULL_LABEL "\"key\":null"

struct group {
	UT_hash_handle hh;
	uint64_t count, sum;
	struct histogram histogram;
	size_t key_length, label_length;
	char data[]; /* the key, then the label */
};

static struct group *group_new(const char *key, size_t key_length, const char *label,
			       size_t label_length)
{
	struct group *group = calloc(1, sizeof(*group) + key_length + label_length);

	if (!group)
		return NULL;
	group->key_length = key_length;
	group->label_length = label_length;
	if (key_length)
		memcpy(group->data, key, key_length);
	memcpy(group->data + key_length, label, label_length);
	return group;
}

static void group_free(struct group *group)
{
	if (group)
		histogram_clear(&group->histogram);
	free(group);
}

void tally_clear(struct tally *tally)
{
	struct group *group = tally->groups;

	HASH_CLEAR(hh, tally->groups);
	for (struct group *next; group; group = next) {
		next = group->hh.next;
		group_free(group);
	}
	group_free(tally->overflow);
	free(tally->per_cpu);
	*tally = (struct tally){ .shape = tally->shape };
}

void tally_count(struct tally *tally, int cpu, uint64_t count)
{
	tally->count += count;
	if (UNLIKELY((size_t)cpu >= tally->cpu_count)) {
		size_t cpu_count = 2 * (size_t)cpu + 1;
		uint64_t *per_cpu = reallocarray(tally->per_cpu, cpu_count, sizeof(*per_cpu));

		if (!per_cpu)
			return;
		while (tally->cpu_count < cpu_count)
			per_cpu[tally->cpu_count++] = 0;
		tally->per_cpu = per_cpu;
	}
	tally->per_cpu[cpu] = MAX(tally->per_cpu[cpu], 1) + count;
}

static struct group *find(const struct tally *tally, const char *key, size_t length)
{
	struct group *group;

	HASH_FIND(hh, tally->groups, key ?: "", length, group);
	return group;
}

struct group *tally_find(const struct tally *tally, const struct text *key)
{
	return find(tally, key->data, key->length);
}

bool tally_is_full(const struct tally *tally)
{
	return HASH_COUNT(tally->groups) >= TALLY_GROUPS_MAX ||
	       tally->key_bytes >= TALLY_KEYS_MAX_BYTES || tally->bucket_count >= TALLY_BUCKETS_MAX;
}

static struct group *add(struct tally *tally, const char *key, size_t key_length, const char *label,
			 size_t label_length)
{
	struct group *group =
		tally_is_full(tally) ? NULL : group_new(key, key_length, label, label_length);

	if (!group)
		return NULL;
	HASH_ADD_KEYPTR(hh, tally->groups, group->data, key_length, group);
	if (group->hh.tbl)
		tally->key_bytes += key_length + label_length;
	else
		group_free(TAKE(group));
	return group;
}

struct group *tally_add_group(struct tally *tally, const struct text *key, const struct text *label)
{
	return add(tally, key->data, key->length, label->data, label->length);
}

static struct group *overflow(struct tally *tally)
{
	if (!tally->overflow)
		tally->overflow = group_new(NULL, 0, NULL_LABEL, strlen(NULL_LABEL));
	return tally->overflow;
}

int tally_measure(struct tally *tally, struct group *group, uint64_t sum, uint64_t histogram)
{
	struct measure value = { histogram, tally->shape.histogram_is_signed };

	if (!group || (tally->bucket_count >= TALLY_BUCKETS_MAX &&
		       !histogram_has_bucket(&group->histogram, value)))
		group = overflow(tally);
	if (!group)
		return -ENOMEM;

	size_t before = group->histogram.bucket_count;

	if (tally->shape.has_histogram && histogram_add(&group->histogram, value) < 0)
		return -ENOMEM;
	tally->bucket_count += group->histogram.bucket_count - before;
	measure_add(&group->sum, (struct measure){ sum, tally->shape.sum_is_signed });
	group->count++;
	return 0;
}

static void absorb_group(struct tally *tally, struct group *group, const struct group *from)
{
	if (!group || (tally->bucket_count >= TALLY_BUCKETS_MAX &&
		       !histogram_has_buckets(&group->histogram, &from->histogram)))
		group = overflow(tally);
	if (!group)
		return;

	size_t before = group->histogram.bucket_count;

	histogram_merge(&group->histogram, &from->histogram, tally->shape.histogram_is_signed);
	tally->bucket_count += group->histogram.bucket_count - before;
	measure_add(&group->sum, (struct measure){ from->sum, tally->shape.sum_is_signed });
	group->count += from->count;
}

void tally_absorb(struct tally *tally, struct tally *from)
{
	uint64_t count = tally->count + from->count;

	for (size_t cpu = 0; cpu < from->cpu_count; cpu++)
		if (from->per_cpu[cpu])
			tally_count(tally, (int)cpu, from->per_cpu[cpu] - 1);
	tally->count = count;
	tally->lost += from->lost;
	for (const struct group *each = from->groups; each; each = each->hh.next) {
		struct group *group = find(tally, each->data, each->key_length);

		if (!group)
			group = add(tally, each->data, each->key_length,
				    each->data + each->key_length, each->label_length);
		absorb_group(tally, group, each);
	}
	if (from->overflow)
		absorb_group(tally, NULL, from->overflow);
	tally_clear(from);
}

static void put_group(const struct tally_shape *shape, const struct group *group, bool is_first,
		      struct text *out)
{
	text_puts(out, is_first ? "{" : ",{");
	text_append(out, group->data + group->key_length, group->label_length);
	text_puts(out, ",\"count\":");
	measure_put(out, (struct measure){ group->count, false });
	if (shape->has_sum) {
		text_puts(out, ",\"sum\":");
		measure_put(out, (struct measure){ group->sum, shape->sum_is_signed });
	}
	if (shape->has_histogram) {
		text_puts(out, ",\"histogram\":");
		histogram_put(&group->histogram, shape->histogram_is_signed, out);
	}
	text_puts(out, "}");
}

static int busiest_first(const struct group *a, const struct group *b)
{
	return (a->count < b->count) - (a->count > b->count);
}

void tally_put_members(struct tally *tally, struct text *out)
{
	const char *comma = "";

	text_printf(out, "\"count\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"per_cpu\":{", tally->count,
		    tally->lost);
	for (size_t cpu = 0; cpu < tally->cpu_count; cpu++) {
		if (tally->per_cpu[cpu]) {
			text_printf(out, "%s\"%zu\":%" PRIu64, comma, cpu, tally->per_cpu[cpu] - 1);
			comma = ",";
		}
	}
	text_puts(out, "}");
	if (!tally->shape.has_groups)
		return;

	HASH_SORT(tally->groups, busiest_first);
	text_puts(out, ",\"groups\":[");
	for (const struct group *group = tally->groups; group; group = group->hh.next)
		put_group(&tally->shape, group, group == tally->groups, out);
	if (tally->overflow)
		put_group(&tally->shape, tally->overflow, !tally->groups, out);
	text_puts(out, "]");
}
