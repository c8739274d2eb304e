#include "ctl/metric/metric.h"

#include <math.h>

#include "common/utf8.h"

/*
 * Fixed buckets are the same whatever was observed. In Prometheus, a bucket that appears late would
 * mislead rate(), and differing bounds cannot be summed over hosts.
 */
#define DURATION_FIRST_LOG2 10 /* 1 us */
#define DURATION_LAST_LOG2 37  /* 137 s */
#define VALUE_LAST_LOG2 32

static void append(struct labels *labels, const char *text, size_t size)
{
	if (size && argz_append(&labels->argz, &labels->size, text, size))
		must(NULL);
}

void labels_add(struct labels *labels, const char *name, const char *value)
{
	CLEANUP(freep) char *text = NULL;
	FILE *out = memstream_open(&text);

	for (size_t size; *value; value += size) {
		uint32_t code;

		size = utf8_decode(value, SIZE_MAX, &code);
		if (code == UTF8_INVALID ||
		    (code < 0x80 && code != '\n' && utf8_needs_escape(code)))
			fprintf(out, "\\x%02x", (unsigned char)*value);
		else if (code >= 0x80 && utf8_needs_escape(code))
			fprintf(out, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
		else
			fwrite(value, 1, size, out);
	}
	fclose(out);
	append(labels, name, strlen(name) + 1);
	append(labels, text, strlen(must(text)) + 1);
}

struct labels labels_with(const struct labels *labels, const char *name, const char *value)
{
	struct labels copy = { 0 };

	append(&copy, labels->argz, labels->size);
	labels_add(&copy, name, value);
	return copy;
}

bool labels_have(const struct labels *labels, const char *name)
{
	LABELS_EACH(each, labels)
		if (strcmp(each, name) == 0)
			return true;
	return false;
}

void labels_clear(struct labels *labels)
{
	free(labels->argz);
	*labels = (struct labels){ 0 };
}

static size_t series_bytes(const struct series *series)
{
	return sizeof(*series) + series->hh.keylen +
	       series->bucket_count * sizeof(*series->buckets);
}

struct series *metric_set_add(struct metric_set *set, const struct metric *metric,
			      const struct labels *labels, long double value)
{
	size_t name_size = strlen(metric->prometheus_name) + 1, key_size = name_size + labels->size;
	struct series *fresh = must(calloc(1, sizeof(*fresh) + key_size)), *series;

	memcpy(fresh->key, metric->prometheus_name, name_size);
	if (labels->size)
		fresh->labels =
			(struct labels){ memcpy(fresh->key + name_size, labels->argz, labels->size),
					 labels->size };
	HASH_FIND(hh, set->series, fresh->key, key_size, series);
	if (series) {
		free(fresh);
	} else {
		series = fresh;
		series->metric = metric;
		series->start_ns = set->start_ns;
		HASH_ADD_KEYPTR(hh, set->series, series->key, key_size, series);
		set->bytes += series_bytes(series);
	}
	series->value += value;
	series->changed_ns = set->end_ns;
	return series;
}

void metric_set_add_bucket(struct metric_set *set, struct series *series,
			   struct metric_bucket bucket)
{
	size_t at = series->bucket_count;

	while (at > 0 && series->buckets[at - 1].last > bucket.last)
		at--;
	if (at > 0 && series->buckets[at - 1].last == bucket.last) {
		series->buckets[at - 1].count += bucket.count;
		return;
	}
	series->buckets =
		must(reallocarray(series->buckets, series->bucket_count + 1, sizeof(bucket)));
	memmove(&series->buckets[at + 1], &series->buckets[at],
		(series->bucket_count++ - at) * sizeof(bucket));
	series->buckets[at] = bucket;
	set->bytes += sizeof(bucket);
}

size_t series_fixed_buckets(const struct series *series,
			    struct metric_bucket ret[FIXED_BUCKETS_MAX])
{
	int first = series->metric->is_time ? DURATION_FIRST_LOG2 : 0;
	int last = series->metric->is_time ? DURATION_LAST_LOG2 : VALUE_LAST_LOG2;
	size_t count = 0, used = 0;

	for (int order = first; order <= last + 1; order++, count++) {
		ret[count].after = count ? ret[count - 1].last : -HUGE_VALL;
		ret[count].last = order <= last ? (UINT64_C(1) << order) - 1 : HUGE_VALL;
		ret[count].count = 0;
		while (used < series->bucket_count && series->buckets[used].last <= ret[count].last)
			ret[count].count += series->buckets[used++].count;
	}
	return count;
}

void metric_set_forget(struct metric_set *set, uint64_t before_ns)
{
	struct series *series = set->series;

	HASH_CLEAR(hh, set->series);
	for (struct series *next; series; series = next) {
		size_t key_size = series->hh.keylen;

		next = series->hh.next;
		if (series->changed_ns >= before_ns) {
			HASH_ADD_KEYPTR(hh, set->series, series->key, key_size, series);
			continue;
		}
		set->bytes -= series_bytes(series);
		free(series->buckets);
		free(series);
	}
}

void metric_set_clear(struct metric_set *set)
{
	metric_set_forget(set, UINT64_MAX);
}
