#include "aggregate/group_table.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "common/counter_estimate.h"

/* A bucket takes 16 bytes, in an array that grows by doubling. */
#define BUCKET_BYTES 24

/* Brings its charge to the budget up to date. */
static void charge(struct group_table *table)
{
	size_t group_bytes =
		sizeof(struct group) + table->shape.counter_count * sizeof(struct counter_total);
	size_t bytes = HASH_COUNT(table->groups) * group_bytes + table->key_bytes +
		       table->bucket_count * BUCKET_BYTES;

	if (bytes != table->charged_bytes)
		memory_charge(MEMORY_TABLES, (ptrdiff_t)(bytes - table->charged_bytes));
	table->charged_bytes = bytes;
}

static bool has_room_for_buckets(const struct group_table *table)
{
	return table->bucket_count < GROUP_TABLE_BUCKETS_MAX && !memory_tables_are_full();
}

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
	if (!group)
		return;
	histogram_clear(&group->histogram);
	free(group->counters);
	free(group);
}

void group_table_clear(struct group_table *table)
{
	struct group *group = table->groups;

	HASH_CLEAR(hh, table->groups);
	for (struct group *next; group; group = next) {
		next = group->hh.next;
		group_free(group);
	}
	group_free(table->overflow);
	free(table->per_cpu);
	free(table->counters);
	memory_charge(MEMORY_TABLES, -(ptrdiff_t)table->charged_bytes);
	*table = (struct group_table){ .shape = table->shape };
}

void group_table_count(struct group_table *table, int cpu, uint64_t count)
{
	table->count += count;
	if (UNLIKELY((size_t)cpu >= table->cpu_count)) {
		size_t cpu_count = 2 * (size_t)cpu + 1;
		uint64_t *per_cpu = reallocarray(table->per_cpu, cpu_count, sizeof(*per_cpu));

		if (!per_cpu)
			return;
		while (table->cpu_count < cpu_count)
			per_cpu[table->cpu_count++] = 0;
		table->per_cpu = per_cpu;
	}
	table->per_cpu[cpu] = MAX(table->per_cpu[cpu], 1) + count;
}

static struct group *find(const struct group_table *table, const char *key, size_t length)
{
	struct group *group;

	HASH_FIND(hh, table->groups, key ?: "", length, group);
	return group;
}

struct group *group_table_find(const struct group_table *table, const struct text *key)
{
	return find(table, key->data, key->length);
}

bool group_table_is_full(const struct group_table *table)
{
	return HASH_COUNT(table->groups) >= GROUP_TABLE_GROUPS_MAX ||
	       table->key_bytes >= MAX(GROUP_TABLE_KEYS_MAX_BYTES, table->shape.keys_max_bytes) ||
	       !has_room_for_buckets(table);
}

static struct group *add(struct group_table *table, const char *key, size_t key_length,
			 const char *label, size_t label_length)
{
	struct group *group =
		group_table_is_full(table) ? NULL : group_new(key, key_length, label, label_length);

	if (!group)
		return NULL;
	HASH_ADD_KEYPTR(hh, table->groups, group->data, key_length, group);
	if (group->hh.tbl)
		table->key_bytes += key_length + label_length;
	else
		group_free(TAKE(group));
	return group;
}

struct group *group_table_add_group(struct group_table *table, const struct text *key,
				    const struct text *label)
{
	return add(table, key->data, key->length, label->data, label->length);
}

static struct group *overflow(struct group_table *table)
{
	if (!table->overflow)
		table->overflow = group_new(NULL, 0, "", 0);
	return table->overflow;
}

int group_table_measure(struct group_table *table, struct group *group, uint64_t sum,
			uint64_t histogram)
{
	struct measure value = { histogram, table->shape.histogram_is_signed };

	if (!group || (table->shape.has_histogram && !has_room_for_buckets(table) &&
		       !histogram_has_bucket(&group->histogram, value)))
		group = overflow(table);
	if (!group)
		return -ENOMEM;

	size_t before = group->histogram.bucket_count;

	if (table->shape.has_histogram && histogram_add(&group->histogram, value) < 0)
		return -ENOMEM;
	table->bucket_count += group->histogram.bucket_count - before;
	charge(table);
	measure_add(&group->sum, (struct measure){ sum, table->shape.sum_is_signed });
	group->count++;
	return 0;
}

static bool make_counters(struct group_table *table, struct counter_total **counters)
{
	if (LIKELY(*counters))
		return true;
	charge(table);
	return (*counters = calloc(table->shape.counter_count, sizeof(**counters)));
}

static inline void add_reading(struct counter_total *counters,
			       const struct counter_reading *reading)
{
	for (size_t i = 0; i < reading->count; i++) {
		struct counter_total *counter = &counters[reading->events[i]];

		counter->count += reading->counts[i];
		counter->enabled_ns += reading->enabled_ns;
		counter->running_ns += reading->running_ns;
	}
}

void group_table_add_reading(struct group_table *table, struct group *group,
			     const struct counter_reading *reading)
{
	uint64_t first = 0;

	for (size_t i = 0; i < reading->count && reading->events[i] == 0; i++)
		first += reading->counts[i];
	if (!make_counters(table, &table->counters))
		return;
	add_reading(table->counters, reading);
	if (reading->events[0] == 0)
		group_table_count(table, reading->cpu, first);
	if (table->shape.has_groups && (group || (group = overflow(table))) &&
	    make_counters(table, &group->counters)) {
		add_reading(group->counters, reading);
		group->count += first;
	}
}

/* Returns whether anything was counted, or might have been while a counter waited for its turn. */
static bool estimate(struct counter_total *counters, size_t count)
{
	bool has_counted = false;

	for (struct counter_total *each = counters; each && each < counters + count; each++) {
		each->estimate = each->latest =
			(uint64_t)MIN(counter_estimate(each->count, (double)each->enabled_ns,
						       (double)each->running_ns),
				      UINT64_MAX);
		has_counted |= each->count || counter_is_shared((double)each->enabled_ns,
								(double)each->running_ns);
	}
	return has_counted;
}

static void forget_latest(struct counter_total *counters, size_t count)
{
	for (size_t i = 0; counters && i < count; i++)
		counters[i].latest = 0;
}

void group_table_close_counters(struct group_table *interval, struct group_table *totals)
{
	size_t count = interval->shape.counter_count;
	struct group *group, *next;

	estimate(interval->counters, count);
	HASH_ITER(hh, interval->groups, group, next) {
		if (estimate(group->counters, count))
			continue;
		HASH_DEL(interval->groups, group);
		group_free(group);
	}
	if (interval->overflow && !estimate(interval->overflow->counters, count))
		group_free(TAKE(interval->overflow));

	forget_latest(totals->counters, count);
	for (group = totals->groups; group; group = group->hh.next)
		forget_latest(group->counters, count);
	if (totals->overflow)
		forget_latest(totals->overflow->counters, count);
}

static void absorb_counters(struct group_table *table, struct counter_total **counters,
			    const struct counter_total *from)
{
	for (size_t i = 0; from && i < table->shape.counter_count && make_counters(table, counters);
	     i++) {
		struct counter_total *counter = &(*counters)[i];

		counter->count += from[i].count;
		counter->enabled_ns += from[i].enabled_ns;
		counter->running_ns += from[i].running_ns;
		counter->estimate += from[i].estimate;
		counter->latest += from[i].latest;
	}
}

static void absorb_group(struct group_table *table, struct group *group, const struct group *from)
{
	if (!group || (!has_room_for_buckets(table) &&
		       !histogram_has_buckets(&group->histogram, &from->histogram)))
		group = overflow(table);
	if (!group)
		return;

	size_t before = group->histogram.bucket_count;

	histogram_merge(&group->histogram, &from->histogram, table->shape.histogram_is_signed);
	table->bucket_count += group->histogram.bucket_count - before;
	charge(table);
	measure_add(&group->sum, (struct measure){ from->sum, table->shape.sum_is_signed });
	group->count += from->count;
	absorb_counters(table, &group->counters, from->counters);
}

void group_table_absorb(struct group_table *table, struct group_table *from)
{
	uint64_t count = table->count + from->count;

	/* Its groups are about to be freed, and must not keep their own copies out. */
	memory_charge(MEMORY_TABLES, -(ptrdiff_t)from->charged_bytes);
	from->charged_bytes = 0;

	for (size_t cpu = 0; cpu < from->cpu_count; cpu++)
		if (from->per_cpu[cpu])
			group_table_count(table, (int)cpu, from->per_cpu[cpu] - 1);
	table->count = count;
	table->lost += from->lost;
	absorb_counters(table, &table->counters, from->counters);
	for (const struct group *each = from->groups; each; each = each->hh.next) {
		struct group *group = find(table, each->data, each->key_length);

		if (!group)
			group = add(table, each->data, each->key_length,
				    each->data + each->key_length, each->label_length);
		absorb_group(table, group, each);
	}
	if (from->overflow)
		absorb_group(table, NULL, from->overflow);
	group_table_clear(from);
}

static int busiest_first(const struct group *a, const struct group *b)
{
	return (a->count < b->count) - (a->count > b->count);
}

void group_table_sort(struct group_table *table)
{
	HASH_SORT(table->groups, busiest_first);
}
