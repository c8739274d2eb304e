/*
 * A summary covers one interval, and many receivers take only cumulative points, so the totals are
 * kept here. A series that was forgotten comes back with a new start time, which is how OTLP tells
 * of a reset.
 */
#include "ctl/otlp/metrics.h"

#include <math.h>

#include "ctl/metric/summary_metrics.h"

#define TOTALS_BYTES_MAX (16 << 20)
/* A series that has not changed is sent again, so that it does not go stale, but no more often. */
#define REPEAT_AFTER_NS (5 * NS_PER_S)

struct otlp_totals {
	struct metric_set set;
	UT_hash_handle hh;
	char sub[];
};

static struct metric_set *find_totals(struct otlp_metrics *metrics, const char *sub)
{
	struct otlp_totals *totals;

	HASH_FIND_STR(metrics->totals, sub, totals);
	if (!totals) {
		totals = must(calloc(1, sizeof(*totals) + strlen(sub) + 1));
		memcpy(totals->sub, sub, strlen(sub));
		HASH_ADD_STR(metrics->totals, sub, totals);
	}
	return &totals->set;
}

void otlp_metrics_restart(struct otlp_metrics *metrics, const char *sub)
{
	metric_set_clear(find_totals(metrics, sub));
}

void otlp_metrics_clear(struct otlp_metrics *metrics)
{
	struct otlp_totals *totals = metrics->totals;

	HASH_CLEAR(hh, metrics->totals);
	for (struct otlp_totals *next; totals; totals = next) {
		next = totals->hh.next;
		metric_set_clear(&totals->set);
		free(totals);
	}
}

static double in_unit(const struct series *series, long double value)
{
	return (double)(series->metric->is_time ? value / 1e9L : value);
}

static otlp_bytes pack_number(struct obstack *out, const struct series *series,
			      const Otlp__Attributes *attributes)
{
	Otlp__NumberDataPoint point = OTLP__NUMBER_DATA_POINT__INIT;

	point.attributes = attributes->values;
	point.n_attributes = attributes->n_values;
	point.start_time_unix_nano = series->start_ns;
	point.time_unix_nano = series->exported_ns;
	if (series->metric->is_time || series->metric->is_real || series->value > INT64_MAX ||
	    series->value < INT64_MIN) {
		point.value_case = OTLP__NUMBER_DATA_POINT__VALUE_AS_DOUBLE;
		point.as_double = in_unit(series, series->value);
	} else {
		point.value_case = OTLP__NUMBER_DATA_POINT__VALUE_AS_INT;
		point.as_int = (int64_t)series->value;
	}
	return otlp_pack(out, &point.base);
}

/*
 * OTLP's buckets leave no space between them. So an empty one goes before each that does not follow
 * its neighbour directly, and tells where that one begins.
 */
static void set_buckets(struct obstack *arena, Otlp__HistogramDataPoint *point,
			const struct series *series, const struct metric_bucket *buckets,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i ? buckets[i].after > buckets[i - 1].last : isfinite(buckets[i].after)) {
			OTLP_APPEND(arena, point->explicit_bounds, point->n_explicit_bounds,
				    in_unit(series, buckets[i].after));
			OTLP_APPEND(arena, point->bucket_counts, point->n_bucket_counts, 0);
		}
		if (isfinite(buckets[i].last))
			OTLP_APPEND(arena, point->explicit_bounds, point->n_explicit_bounds,
				    in_unit(series, buckets[i].last));
		OTLP_APPEND(arena, point->bucket_counts, point->n_bucket_counts, buckets[i].count);
		point->count += buckets[i].count;
	}
	if (point->n_bucket_counts == point->n_explicit_bounds)
		OTLP_APPEND(arena, point->bucket_counts, point->n_bucket_counts, 0);
}

static otlp_bytes pack_histogram(struct obstack *out, const struct series *series,
				 const Otlp__Attributes *attributes, bool fixed_buckets)
{
	Otlp__HistogramDataPoint point = OTLP__HISTOGRAM_DATA_POINT__INIT;
	struct metric_bucket fixed[FIXED_BUCKETS_MAX];
	OTLP_ARENA arena;

	otlp_arena_init(&arena);
	point.attributes = attributes->values;
	point.n_attributes = attributes->n_values;
	point.start_time_unix_nano = series->start_ns;
	point.time_unix_nano = series->exported_ns;
	if (fixed_buckets)
		set_buckets(&arena, &point, series, fixed, series_fixed_buckets(series, fixed));
	else
		set_buckets(&arena, &point, series, series->buckets, series->bucket_count);
	point.has_min = point.has_max = series->bucket_count > 0;
	point.min = in_unit(series, series->min);
	point.max = in_unit(series, series->max);
	/* The protocol wants a sum only of values that are not negative. */
	point.has_sum = series->min >= 0;
	point.sum = in_unit(series, series->value);
	return otlp_pack(out, &point.base);
}

static otlp_bytes pack_point(const struct otlp_metrics *metrics, struct obstack *out,
			     const struct series *series)
{
	Otlp__Attributes attributes = OTLP__ATTRIBUTES__INIT;
	OTLP_ARENA arena;

	otlp_arena_init(&arena);
	LABELS_EACH(name, &series->labels)
		otlp_set_string(otlp_attribute(&arena, &attributes, name), LABEL_VALUE(name));
	return series->metric->type == METRIC_HISTOGRAM
		       ? pack_histogram(out, series, &attributes, metrics->fixed_buckets)
		       : pack_number(out, series, &attributes);
}

void otlp_metrics_add(struct otlp_metrics *metrics, const struct tpd_record *record,
		      struct obstack *out, otlp_point_fn *take, void *userdata)
{
	struct metric_set *set = find_totals(metrics, record->sub);
	OWNED *summary = json_tokener_parse(record->json);
	uint64_t end_ns;

	if (!clock_parse_rfc3339(value_string(summary, "time"), &end_ns))
		end_ns = clock_wall_ns();
	/* The clock was set back, and no point may end before its start. */
	if (end_ns < set->end_ns)
		metric_set_clear(set);
	set->start_ns = end_ns - MIN(value_uint64(summary, "interval_ns"), end_ns);
	set->end_ns = end_ns;
	summary_metrics_add(set, record->sub, summary);
	if (set->bytes > TOTALS_BYTES_MAX)
		metric_set_forget(set, end_ns);

	SERIES_EACH(series, set) {
		if (!series->metric->otlp_name || (series->changed_ns != end_ns &&
						   end_ns - series->exported_ns < REPEAT_AFTER_NS))
			continue;
		series->exported_ns = end_ns;
		take(userdata, series->metric, pack_point(metrics, out, series));
	}
	if (metrics->is_delta || set->bytes > TOTALS_BYTES_MAX)
		metric_set_clear(set);
}

otlp_bytes otlp_metrics_pack(const struct otlp_metrics *metrics, struct obstack *out,
			     const struct metric *metric, otlp_bytes *points, size_t count)
{
	Otlp__DataPoints data = OTLP__DATA_POINTS__INIT;
	Otlp__Metric message = OTLP__METRIC__INIT;

	data.data_points = points;
	data.n_data_points = count;
	data.aggregation_temporality =
		metrics->is_delta ? OTLP__TEMPORALITY__DELTA : OTLP__TEMPORALITY__CUMULATIVE;
	data.has_is_monotonic = data.is_monotonic = metric->type == METRIC_COUNTER;
	message.name = (char *)metric->otlp_name;
	message.description = (char *)metric->help;
	message.unit = (char *)(metric->is_time ? "s" : NULL);
	if (metric->type == METRIC_HISTOGRAM) {
		message.data_case = OTLP__METRIC__DATA_HISTOGRAM;
		message.histogram = &data;
	} else {
		message.data_case = OTLP__METRIC__DATA_SUM;
		message.sum = &data;
	}
	return otlp_pack(out, &message.base);
}
