/*
 * Counts values in log-linear buckets: 16 for each power of two, so a quantile is off by at most
 * 3.2%. Only buckets that are in use take memory.
 */
#pragma once

#include <stdint.h>

#include "base/text.h"

/* A 64-bit value with either meaning. A sum stops at the end of its range. */
struct measure {
	uint64_t bits;
	bool is_signed;
};

void measure_add(uint64_t *sum, struct measure value);

/* All zeros is an empty one. Every call on it must agree on is_signed. */
struct histogram {
	struct bucket *buckets; /* in order */
	uint32_t bucket_count, capacity;
	uint64_t count, min, max, sum;
};

/* Whether adding the value, or merging the other, would take no new bucket. */
bool histogram_has_bucket(const struct histogram *histogram, struct measure value);
bool histogram_has_buckets(const struct histogram *histogram, const struct histogram *of);

int histogram_add(struct histogram *histogram, struct measure value);
int histogram_merge(struct histogram *histogram, const struct histogram *from, bool is_signed);
void histogram_clear(struct histogram *histogram);

/* The value that percent of all values are at or below. It must not be empty. */
uint64_t histogram_quantile(const struct histogram *histogram, unsigned percent, bool is_signed);

/* Returns the count of one of the buckets that are in use, and gives its highest value. */
uint64_t histogram_bucket(const struct histogram *histogram, uint32_t at, uint64_t *ret_high);
