/* Counts, by CPU and by group, within fixed limits. What does not fit goes to the null group. */
#pragma once

#include "aggregate/histogram.h"
#include "base/table.h"
#include "perf/evlist.h"

#define GROUP_TABLE_GROUPS_MAX 10000
#define GROUP_TABLE_KEYS_MAX_BYTES (4 * MIB)
#define GROUP_TABLE_BUCKETS_MAX 250000

/* What is measured. It is the same for tables that are merged. */
struct group_table_shape {
	size_t counter_count;
	bool has_groups, has_sum, has_histogram;
	bool sum_is_signed, histogram_is_signed;
	size_t keys_max_bytes; /* if that is more than GROUP_TABLE_KEYS_MAX_BYTES */
};

/* One counter, in a group or in a whole table. */
struct counter_total {
	uint64_t count, enabled_ns, running_ns;
	/* The count as scaled up for sharing: the sum over all intervals, and that of the last one.
	 */
	uint64_t estimate, latest;
};

struct group {
	UT_hash_handle hh;
	uint64_t count, sum;
	struct histogram histogram;
	struct counter_total *counters; /* NULL stands for zeros. */
	size_t key_length, label_length;
	char data[]; /* the key, then the label */
};

/* All zeros but the shape is an empty one. */
struct group_table {
	struct group_table_shape shape;
	uint64_t count, lost;
	uint64_t *per_cpu; /* each count plus one, so that 0 is a CPU that has no part in it */
	size_t cpu_count;
	struct counter_total *counters; /* NULL stands for zeros. */

	struct group *groups, *overflow;
	size_t key_bytes, bucket_count, charged_bytes;
};

void group_table_clear(struct group_table *table);

/* Adds to the total and to the CPU. */
void group_table_count(struct group_table *table, int cpu, uint64_t count);

struct group *group_table_find(const struct group_table *table, const struct text *key);
bool group_table_is_full(const struct group_table *table);

/* label is the key as it is published. Returns NULL if there is no room. */
struct group *group_table_add_group(struct group_table *table, const struct text *key,
				    const struct text *label);

/* Adds one to group, or to the null group if that is NULL. Fails only without memory. */
int group_table_measure(struct group_table *table, struct group *group, uint64_t sum,
			uint64_t histogram);

/* Adds to the table's counters, and to those of group or of the null group. Counter 0 gives
 * `count`. */
void group_table_add_reading(struct group_table *table, struct group *group,
			     const struct counter_reading *reading);

/* Before totals absorbs an interval's counters: makes the estimates, and drops groups with no
 * count. */
void group_table_close_counters(struct group_table *interval, struct group_table *totals);

/* Adds all of from to table, and leaves from empty. */
void group_table_absorb(struct group_table *table, struct group_table *from);

/* Puts the busiest groups first. */
void group_table_sort(struct group_table *table);
