/* Counts, by CPU and by group, within fixed limits. What does not fit goes to the null group. */
#pragma once

#include "aggregate/histogram.h"

#define TALLY_GROUPS_MAX 10000
#define TALLY_KEYS_MAX_BYTES (4 * MIB)
#define TALLY_BUCKETS_MAX 250000

/* What is measured. It is the same for tallies that are merged. */
struct tally_shape {
	bool has_groups, has_sum, has_histogram;
	bool sum_is_signed, histogram_is_signed;
};

struct group;

/* All zeros but the shape is an empty one. */
struct tally {
	struct tally_shape shape;
	uint64_t count, lost;
	uint64_t *per_cpu; /* each count plus one, so that 0 is a CPU that has no part in it */
	size_t cpu_count;

	struct group *groups, *overflow;
	size_t key_bytes, bucket_count;
};

void tally_clear(struct tally *tally);

/* Adds to the total and to the CPU. */
void tally_count(struct tally *tally, int cpu, uint64_t count);

struct group *tally_find(const struct tally *tally, const struct text *key);
bool tally_is_full(const struct tally *tally);

/* label is the group's first members, as JSON. Returns NULL if there is no room. */
struct group *tally_add_group(struct tally *tally, const struct text *key,
			      const struct text *label);

/* Adds one to group, or to the null group if that is NULL. Fails only without memory. */
int tally_measure(struct tally *tally, struct group *group, uint64_t sum, uint64_t histogram);

/* Adds all of from to tally, and leaves from empty. */
void tally_absorb(struct tally *tally, struct tally *from);

/* Appends "count", "lost", "per_cpu" and "groups", the busiest first. */
void tally_put_members(struct tally *tally, struct text *out);
