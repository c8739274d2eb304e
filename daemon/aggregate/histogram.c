#include "aggregate/histogram.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define STEP_BITS 4
#define STEPS (1 << STEP_BITS)

/* A negative value has the negated index of its magnitude. */
struct bucket {
	int32_t index;
	uint64_t count;
};

static bool is_negative(struct measure value)
{
	return value.is_signed && (int64_t)value.bits < 0;
}

static bool is_less(uint64_t a, uint64_t b, bool is_signed)
{
	return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

void measure_add(uint64_t *sum, struct measure value)
{
	int64_t signed_sum;

	if (!value.is_signed)
		*sum = *sum + value.bits < *sum ? UINT64_MAX : *sum + value.bits;
	else if (__builtin_add_overflow((int64_t)*sum, (int64_t)value.bits, &signed_sum))
		*sum = is_negative(value) ? INT64_MIN : INT64_MAX;
	else
		*sum = signed_sum;
}

static int32_t index_of(struct measure value)
{
	uint64_t magnitude = is_negative(value) ? -value.bits : value.bits;
	int shift = 63 - STEP_BITS - __builtin_clzll(magnitude | STEPS);
	int32_t index = shift * STEPS + (int32_t)(magnitude >> shift);

	return is_negative(value) ? -index : index;
}

/* Both bounds are inclusive. */
static void bounds_of(int32_t index, uint64_t *low, uint64_t *high)
{
	int shift = MAX(abs(index) / STEPS - 1, 0);
	uint64_t first = (uint64_t)(abs(index) - shift * STEPS) << shift;
	uint64_t last = first + ((UINT64_C(1) << shift) - 1);

	*low = index < 0 ? -MIN(last, UINT64_C(1) << 63) : first;
	*high = index < 0 ? -first : last;
}

static uint32_t position_of(const struct histogram *histogram, int32_t index)
{
	uint32_t low = 0, high = histogram->bucket_count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (histogram->buckets[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_at(const struct histogram *histogram, uint32_t at, int32_t index)
{
	return at < histogram->bucket_count && histogram->buckets[at].index == index;
}

bool histogram_has_bucket(const struct histogram *histogram, struct measure value)
{
	return is_at(histogram, position_of(histogram, index_of(value)), index_of(value));
}

bool histogram_has_buckets(const struct histogram *histogram, const struct histogram *of)
{
	for (uint32_t i = 0; i < of->bucket_count; i++) {
		int32_t index = of->buckets[i].index;

		if (!is_at(histogram, position_of(histogram, index), index))
			return false;
	}
	return true;
}

static int add_to_bucket(struct histogram *histogram, struct bucket bucket)
{
	uint32_t at = position_of(histogram, bucket.index);

	if (is_at(histogram, at, bucket.index)) {
		histogram->buckets[at].count += bucket.count;
		return 0;
	}
	if (histogram->bucket_count == histogram->capacity) {
		uint32_t capacity = 2 * histogram->capacity + 2;
		struct bucket *buckets =
			reallocarray(histogram->buckets, capacity, sizeof(*buckets));

		if (!buckets)
			return -ENOMEM;
		histogram->buckets = buckets;
		histogram->capacity = capacity;
	}
	memmove(&histogram->buckets[at + 1], &histogram->buckets[at],
		(histogram->bucket_count++ - at) * sizeof(bucket));
	histogram->buckets[at] = bucket;
	return 0;
}

int histogram_merge(struct histogram *histogram, const struct histogram *from, bool is_signed)
{
	if (!from->count)
		return 0;
	for (uint32_t i = 0; i < from->bucket_count; i++)
		if (add_to_bucket(histogram, from->buckets[i]) < 0)
			return -ENOMEM;
	if (!histogram->count || is_less(from->min, histogram->min, is_signed))
		histogram->min = from->min;
	if (!histogram->count || is_less(histogram->max, from->max, is_signed))
		histogram->max = from->max;
	histogram->count += from->count;
	measure_add(&histogram->sum, (struct measure){ from->sum, is_signed });
	return 0;
}

int histogram_add(struct histogram *histogram, struct measure value)
{
	struct bucket bucket = { index_of(value), 1 };
	struct histogram one = { &bucket, 1, 1, 1, value.bits, value.bits, value.bits };

	return histogram_merge(histogram, &one, value.is_signed);
}

void histogram_clear(struct histogram *histogram)
{
	free(histogram->buckets);
	*histogram = (struct histogram){ 0 };
}

uint64_t histogram_quantile(const struct histogram *histogram, unsigned percent, bool is_signed)
{
	uint64_t count = histogram->count, low, high;
	uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;
	const struct bucket *bucket = histogram->buckets;

	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	bounds_of(bucket->index, &low, &high);
	if (is_less(low, histogram->min, is_signed))
		low = histogram->min;
	if (is_less(histogram->max, high, is_signed))
		high = histogram->max;
	return low + (high - low) / 2;
}

uint64_t histogram_bucket(const struct histogram *histogram, uint32_t at, uint64_t *ret_high)
{
	uint64_t low;

	bounds_of(histogram->buckets[at].index, &low, ret_high);
	return histogram->buckets[at].count;
}
