/*
 * A new metric needs a row in the table, and a call of metric_set_add() for the whole summary or
 * for each group. Prometheus's text and OTLP then both have it.
 */
#include "ctl/metric/summary_metrics.h"

#include <ctype.h>

#include "ctl/base/counter.h"

/* The daemon splits each power of two into this power of two of buckets. */
#define BUCKET_STEP_BITS 4

enum {
	EVENTS,
	MISSED,
	CPU_EVENTS,
	AMOUNT,
	AMOUNT_TOTAL,
	DURATION,
	VALUE,
	COUNTER,
	COUNTER_AMOUNT,
	COUNTER_ENABLED,
	COUNTER_RUNNING,
	IPC,
	MISS_RATIO,
	METRICS
};

const struct metric summary_metrics[METRICS + 1] = {
	[EVENTS] = { "events_total", "tracepointd.events", METRIC_COUNTER,
		     .help = "Events or pairs counted, by the summary's key." },
	[MISSED] = { "missed_total", "tracepointd.missed", METRIC_COUNTER,
		     .help = "Events that the summary missed." },
	[CPU_EVENTS] = { "cpu_events_total", "tracepointd.cpu_events", METRIC_COUNTER,
			 .help = "Events or pairs counted, by CPU." },
	[AMOUNT] = { "amount", "tracepointd.amount", METRIC_SUM,
		     .help = "The sum of a field, by the summary's key." },
	/* Only `totals` says whether a field has ever been negative, and OTLP reads summaries. */
	[AMOUNT_TOTAL] = { "amount_total", NULL, METRIC_COUNTER,
			   .help = "The sum of a field that is never negative, by the summary's "
				   "key." },
	[DURATION] = { "duration_seconds", "tracepointd.duration", METRIC_HISTOGRAM,
		       .help = "Time from an event to its end event.", .is_time = true },
	[VALUE] = { "value", "tracepointd.value", METRIC_HISTOGRAM,
		    .help = "The values of a field." },
	[COUNTER] = { "counter_total", "tracepointd.counter", METRIC_COUNTER,
		      .help = "A counter, by the summary's key. It is an estimate if its running "
			      "time is less than its enabled time." },
	[COUNTER_AMOUNT] = { "counter_amount_total", "tracepointd.counter.amount", METRIC_COUNTER,
			     .help = "A counter that has a scale, in the unit that `measure` "
				     "names.",
			     .is_real = true },
	[COUNTER_ENABLED] = { "counter_enabled_seconds_total", "tracepointd.counter.enabled",
			      METRIC_COUNTER,
			      .help = "CPU time for which a counter should have counted.",
			      .is_time = true },
	[COUNTER_RUNNING] = { "counter_running_seconds_total", "tracepointd.counter.running",
			      METRIC_COUNTER,
			      .help = "CPU time for which a counter had its turn on the PMU.",
			      .is_time = true },
	/* Series add up what they are given, which ratios cannot; so these come from `totals`
	   alone. */
	[IPC] = { "instructions_per_cycle", NULL, METRIC_SUM,
		  .help = "Instructions per cycle in the latest interval, by the summary's key.",
		  .is_real = true },
	[MISS_RATIO] = { "miss_ratio", NULL, METRIC_SUM,
			 .help = "Misses per access in the latest interval, by the summary's key.",
			 .is_real = true },
};

/* What the groups of one summary have in common. */
struct summary {
	struct metric_set *set;
	const char *sum, *histogram; /* the names of those fields, or "" */
	uint64_t weight;             /* how many events each counted one stands for */
	bool sum_can_fall;
	json_object *counters; /* its own, which have the scales and units */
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

static void add_key_label(struct labels *labels, const char *member, json_object *value)
{
	CLEANUP(freep) char *name = must(strdup(member));

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	while (is_reserved(name) || labels_have(labels, name)) {
		CLEANUP(freep) char *shorter = name;

		name = xasprintf("key_%s", shorter);
	}
	labels_add(labels, name, value ? json_object_get_string(value) : "");
}

/* An unknown stack counts too: to Prometheus, an empty label is the same series as none. */
static bool is_stack(const char *member, json_object *value)
{
	return value ? json_object_is_type(value, json_type_object)
		     : strcasecmp(member, "stack") == 0;
}

/* Groups whose keys give the same labels add up to one series, since no series may repeat. */
static struct labels group_labels(const char *sub, json_object *group)
{
	struct labels labels = { 0 };

	labels_add(&labels, "sub", sub);
	if (!value_at(group, "key"))
		labels_add(&labels, "overflow", "true");
	/* A stack is no label, so groups that differ only in that are added up. */
	MEMBERS_EACH(entry, value_at(group, "key"))
		if (!is_stack(MEMBER_NAME(entry), MEMBER_VALUE(entry)))
			add_key_label(&labels, MEMBER_NAME(entry),
				      value_member(value_at(group, "text"), MEMBER_NAME(entry))
					      ?: MEMBER_VALUE(entry));
	return labels;
}

static long double exact(json_object *number)
{
	if (json_object_get_int64(number) < 0)
		return json_object_get_int64(number);
	return json_object_get_uint64(number);
}

/* A record gives only a bucket's upper bound, and its width follows from that. */
static struct metric_bucket read_bucket(json_object *pair, uint64_t weight)
{
	long double last = exact(value_item(pair, 0));
	uint64_t magnitude = last < 0 ? -last : last;
	int shift = 63 - BUCKET_STEP_BITS - __builtin_clzll(magnitude | 1 << BUCKET_STEP_BITS);

	return (struct metric_bucket){ last - (UINT64_C(1) << shift), last,
				       weight * json_object_get_uint64(value_item(pair, 1)) };
}

static void add_histogram(const struct summary *summary, const struct metric *metric,
			  const struct labels *labels, json_object *histogram)
{
	struct series *series = metric_set_add(summary->set, metric, labels,
					       summary->weight * exact(value_at(histogram, "sum")));
	json_object *buckets = value_at(histogram, "buckets");
	long double min = exact(value_at(histogram, "min")),
		    max = exact(value_at(histogram, "max"));

	if (value_length(buckets) == 0)
		return;
	series->min = series->bucket_count ? MIN(series->min, min) : min;
	series->max = series->bucket_count ? MAX(series->max, max) : max;
	for (size_t i = 0; i < value_length(buckets); i++)
		metric_set_add_bucket(summary->set, series,
				      read_bucket(value_item(buckets, i), summary->weight));
}

static void add_counters(const struct summary *summary, const struct labels *labels,
			 json_object *counters)
{
	MEMBERS_EACH(entry, counters) {
		const char *name = MEMBER_NAME(entry);
		json_object *described = value_member(summary->counters, name);
		LABELS named = labels_with(labels, "counter", name);
		long double count = counter_count(MEMBER_VALUE(entry));
		struct counter_ratio ratio;

		metric_set_add(summary->set, &summary_metrics[COUNTER], &named, count);
		if (value_member(MEMBER_VALUE(entry), "latest") &&
		    counter_find_ratio(counters, name, &ratio) && ratio.is_known)
			metric_set_add(summary->set,
				       &summary_metrics[ratio.is_ipc ? IPC : MISS_RATIO], &named, 0)
				->value = ratio.value;
		if (value_at(described, "scale")) {
			labels_add(&named, "measure", value_string(described, "unit"));
			metric_set_add(summary->set, &summary_metrics[COUNTER_AMOUNT], &named,
				       count * value_double(described, "scale"));
		}
	}
}

/* A summary without groups stands for its own one group. */
static void add_group(const struct summary *summary, const struct labels *labels,
		      json_object *group)
{
	json_object *histogram = value_at(group, "histogram");

	metric_set_add(summary->set, &summary_metrics[EVENTS], labels,
		       summary->weight * value_uint64(group, "count"));
	add_counters(summary, labels, value_at(group, "counters"));
	if (summary->sum[0]) {
		LABELS more = labels_with(labels, "field", summary->sum);
		json_object *sum = value_at(group, "sum");
		long double amount =
			json_object_is_type(sum, json_type_int) ? summary->weight * exact(sum) : 0;

		metric_set_add(summary->set, &summary_metrics[AMOUNT], &more, amount);
		if (!summary->sum_can_fall)
			metric_set_add(summary->set, &summary_metrics[AMOUNT_TOTAL], &more, amount);
	}
	if (strcasecmp(summary->histogram, "duration_ns") == 0) {
		add_histogram(summary, &summary_metrics[DURATION], labels, histogram);
	} else if (summary->histogram[0]) {
		LABELS more = labels_with(labels, "field", summary->histogram);

		add_histogram(summary, &summary_metrics[VALUE], &more, histogram);
	}
}

/*
 * Prometheus takes a fall in a counter for a restart, so only a gauge can show such a sum. By the
 * kernel's convention, a field named ret holds a negative errno whenever the call fails.
 */
static bool sum_can_fall(json_object *tree)
{
	const char *sum = value_string(tree, "sum"), *dot = strrchr(sum, '.');
	json_object *groups = value_at(tree, "groups");
	bool falls = strcasecmp(dot ? dot + 1 : sum, "ret") == 0 ||
		     json_object_get_boolean(value_at(tree, "sum_has_negative"));

	for (size_t i = 0; i < value_length(groups); i++)
		falls |= value_double(value_item(groups, i), "sum") < 0;
	return falls;
}

/* `totals` lists the keys. A record does not, and an empty list of groups may be one with keys. */
static bool may_have_keys(json_object *tree)
{
	json_object *by = value_at(tree, "by");

	return by ? value_length(by) > 0 : value_at(tree, "groups") != NULL;
}

void summary_metrics_add(struct metric_set *set, const char *sub, json_object *tree)
{
	struct summary summary = { set,
				   value_string(tree, "sum"),
				   value_string(tree, "histogram"),
				   MAX(value_uint64(tree, "weight"), 1),
				   sum_can_fall(tree),
				   value_at(tree, "counters") };
	json_object *groups = value_at(tree, "groups");
	LABELS labels = { 0 };

	labels_add(&labels, "sub", sub);
	metric_set_add(set, &summary_metrics[MISSED], &labels,
		       summary.weight * value_uint64(tree, "lost"));
	MEMBERS_EACH(counter, summary.counters) {
		LABELS named = labels_with(&labels, "counter", MEMBER_NAME(counter));

		metric_set_add(set, &summary_metrics[COUNTER_ENABLED], &named,
			       value_uint64(MEMBER_VALUE(counter), "enabled_ns"));
		metric_set_add(set, &summary_metrics[COUNTER_RUNNING], &named,
			       value_uint64(MEMBER_VALUE(counter), "running_ns"));
	}
	MEMBERS_EACH(cpu, value_at(tree, "per_cpu")) {
		LABELS more = labels_with(&labels, "cpu", MEMBER_NAME(cpu));

		metric_set_add(set, &summary_metrics[CPU_EVENTS], &more,
			       summary.weight * json_object_get_uint64(MEMBER_VALUE(cpu)));
	}
	for (size_t i = 0; i < value_length(groups); i++) {
		LABELS keyed = group_labels(sub, value_item(groups, i));

		add_group(&summary, &keyed, value_item(groups, i));
	}
	if (value_length(groups) == 0 && !may_have_keys(tree))
		add_group(&summary, &labels, tree);
}
