/*
 * Summaries as metrics. Every histogram of a kind has the same buckets, whatever was observed: a
 * series that appears late would mislead rate(), and differing bounds cannot be summed over hosts.
 */
#include <ctype.h>

#include "ctl/export/prometheus.h"
#include "ctl/view/summary.h"

#define DURATION_FIRST_LOG2 10 /* 1 us */
#define DURATION_LAST_LOG2 37  /* 137 s */
#define VALUE_LAST_LOG2 32

/* The groups of one subscription that have the same labels. */
struct series {
	uint64_t count;
	long double sum, histogram_sum; /* exact for 64-bit integers on the usual machines */
	uint64_t log2_buckets[LOG2_BUCKETS];
};

static bool is_reserved(const char *name)
{
	static const char *const reserved[] = { "sub", "field",    "le",      "quantile",
						"job", "instance", "overflow" };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (strcmp(name, reserved[i]) == 0)
			return true;
	return !isalpha((unsigned char)name[0]);
}

/* Adds the label for a member of a key, and frees `labels`. `taken` holds the names in use. */
static char *add_key_label(char *labels, json_object *taken, const char *member, json_object *value)
{
	CLEANUP(freep) char *name = must(strdup(member));
	CLEANUP(freep) char *before = labels;

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	while (is_reserved(name) || value_member(taken, name)) {
		CLEANUP(freep) char *shorter = name;

		name = xasprintf("key_%s", shorter);
	}
	value_set(taken, name, json_object_new_boolean(true));
	return prometheus_label(before, name, value ? json_object_get_string(value) : "");
}

static char *group_labels(const char *sub_label, json_object *group)
{
	OWNED *taken = must(json_object_new_object());
	char *labels =
		xasprintf("%s%s", sub_label, value_at(group, "key") ? "" : ",overflow=\"true\"");

	MEMBERS_EACH(entry, value_at(group, "key")) {
		json_object *text = value_member(value_at(group, "text"), MEMBER_NAME(entry));

		labels = add_key_label(labels, taken, MEMBER_NAME(entry),
				       text ? text : MEMBER_VALUE(entry));
	}
	return labels;
}

static long double exact(json_object *number)
{
	return number ? strtold(value_json(number), NULL) : 0;
}

/*
 * Returns a map from labels to series. Groups whose keys give the same labels are added up, because
 * Prometheus rejects a scrape that repeats a series.
 */
static json_object *merge_groups(const char *sub_label, json_object *totals)
{
	json_object *all = must(json_object_new_object()), *groups = value_at(totals, "groups");
	uint64_t weight = summary_weight(totals);

	for (size_t i = 0; i < value_length(groups); i++) {
		json_object *group = value_item(groups, i);
		CLEANUP(freep) char *labels = group_labels(sub_label, group);

		if (!value_member(all, labels)) {
			value_set(all, labels, json_object_new_boolean(true));
			json_object_set_userdata(value_member(all, labels),
						 must(calloc(1, sizeof(struct series))),
						 json_object_free_userdata);
		}

		struct series *series = json_object_get_userdata(value_member(all, labels));

		series->count += weight * value_uint64(group, "count");
		series->sum += weight * exact(value_at(group, "sum"));
		series->histogram_sum += weight * exact(value_at(group, "histogram.sum"));
		summary_add_log2_buckets(value_at(group, "histogram"), weight,
					 series->log2_buckets);
	}
	return all;
}

static void write_histogram(struct metric_family *family, const char *labels,
			    const struct series *series, bool duration)
{
	int first = duration ? DURATION_FIRST_LOG2 : 0;
	int last = duration ? DURATION_LAST_LOG2 : VALUE_LAST_LOG2;
	long double unit = duration ? 1e9L : 1;
	int decimals = duration ? 9 : 0;
	uint64_t count = 0;

	for (int order = 0; order < LOG2_BUCKETS; order++) {
		count += series->log2_buckets[order];
		if (order < first || order > last)
			continue;

		CLEANUP(freep)
		char *bucket = xasprintf("%s,le=\"%.*Lf\"", labels, decimals,
					 ((UINT64_C(1) << order) - 1) / unit);

		prometheus_sample(family, "_bucket", bucket, "%" PRIu64, count);
	}

	CLEANUP(freep) char *all = xasprintf("%s,le=\"+Inf\"", labels);

	prometheus_sample(family, "_bucket", all, "%" PRIu64, count);
	prometheus_sample(family, "_sum", labels, "%.*Lf", decimals, series->histogram_sum / unit);
	prometheus_sample(family, "_count", labels, "%" PRIu64, count);
}

enum kind {
	EVENTS,
	LOST,
	CPU_EVENTS,
	AMOUNT,
	AMOUNT_TOTAL,
	DURATION,
	VALUE,
	KINDS
};

static void write_series(struct metric_family families[KINDS], json_object *totals,
			 const char *labels, const struct series *series, bool sum_falls)
{
	const char *sum = value_string(totals, "sum"),
		   *histogram = value_string(totals, "histogram");
	CLEANUP(freep) char *sum_labels = prometheus_label(labels, "field", sum);
	CLEANUP(freep) char *value_labels = prometheus_label(labels, "field", histogram);

	prometheus_sample(&families[EVENTS], "", labels, "%" PRIu64, series->count);
	if (sum[0])
		prometheus_sample(&families[AMOUNT], "", sum_labels, "%.0Lf", series->sum);
	if (sum[0] && !sum_falls)
		prometheus_sample(&families[AMOUNT_TOTAL], "", sum_labels, "%.0Lf", series->sum);
	if (strcasecmp(histogram, "duration_ns") == 0)
		write_histogram(&families[DURATION], labels, series, true);
	else if (histogram[0])
		write_histogram(&families[VALUE], value_labels, series, false);
}

/*
 * Prometheus takes a fall in a counter for a restart, so only a gauge can show such a sum. By the
 * kernel's convention, a field named ret holds a negative errno whenever the call fails.
 */
static bool sum_can_fall(json_object *totals)
{
	const char *sum = value_string(totals, "sum"), *dot = strrchr(sum, '.');
	json_object *groups = value_at(totals, "groups");
	bool falls = strcasecmp(dot ? dot + 1 : sum, "ret") == 0 ||
		     json_object_get_boolean(value_at(totals, "sum_has_negative"));

	for (size_t i = 0; i < value_length(groups); i++)
		falls |= value_double(value_item(groups, i), "sum") < 0;
	return falls;
}

static void write_subscription(struct metric_family families[KINDS], const char *sub,
			       json_object *totals)
{
	CLEANUP(freep) char *labels = prometheus_label("", "sub", sub);
	OWNED *all = merge_groups(labels, totals);
	uint64_t weight = summary_weight(totals);
	bool falls = sum_can_fall(totals);

	prometheus_sample(&families[LOST], "", labels, "%" PRIu64,
			  weight * value_uint64(totals, "lost"));
	MEMBERS_EACH(cpu, value_at(totals, "per_cpu")) {
		CLEANUP(freep) char *more = prometheus_label(labels, "cpu", MEMBER_NAME(cpu));

		prometheus_sample(&families[CPU_EVENTS], "", more, "%" PRIu64,
				  weight * json_object_get_uint64(MEMBER_VALUE(cpu)));
	}
	MEMBERS_EACH(entry, all)
		write_series(families, totals, MEMBER_NAME(entry),
			     json_object_get_userdata(MEMBER_VALUE(entry)), falls);
	if (!value_first_member(all) && value_length(value_at(totals, "by")) == 0)
		write_series(families, totals, labels,
			     &(struct series){ .count = weight * value_uint64(totals, "count") },
			     falls);
}

void prometheus_write_totals(FILE *out, json_object *totals)
{
	struct metric_family families[KINDS] = {
		[EVENTS] = { NULL, "events_total", "counter",
			     .help = "Events or pairs counted, by the summary's key." },
		[LOST] = { NULL, "missed_total", "counter",
			   .help = "Events that the summary missed." },
		[CPU_EVENTS] = { NULL, "cpu_events_total", "counter",
				 .help = "Events or pairs counted, by CPU." },
		[AMOUNT] = { NULL, "amount", "gauge",
			     .help = "The sum of a field, by the summary's key." },
		[AMOUNT_TOTAL] = { NULL, "amount_total", "counter",
				   .help = "The sum of a field that is never negative, by the "
					   "summary's key." },
		[DURATION] = { NULL, "duration_seconds", "histogram",
			       .help = "Time from an event to its end event." },
		[VALUE] = { NULL, "value", "histogram", .help = "The values of a field." },
	};
	char *texts[KINDS];

	/* The format wants each family in one piece. */
	for (int kind = 0; kind < KINDS; kind++)
		families[kind].out = memstream_open(&texts[kind]);
	MEMBERS_EACH(sub, value_at(totals, "subscriptions"))
		write_subscription(families, MEMBER_NAME(sub), MEMBER_VALUE(sub));
	for (int kind = 0; kind < KINDS; kind++) {
		fclose(families[kind].out);
		fputs(must(texts[kind]), out);
		free(texts[kind]);
	}
}
