#include "ctl/export/prometheus.h"

#include "ctl/metric/summary_metrics.h"

static void write_labels(FILE *out, const struct labels *labels)
{
	LABELS_EACH(name, labels) {
		fprintf(out, "%c%s=\"", name == labels->argz ? '{' : ',', name);
		for (const char *at = LABEL_VALUE(name); *at; at++) {
			if (strchr("\n\"\\", *at))
				fputc('\\', out);
			fputc(*at == '\n' ? 'n' : *at, out);
		}
		fputc('"', out);
	}
	if (labels->size)
		fputc('}', out);
}

void prometheus_sample(struct metric_family *family, const char *suffix,
		       const struct labels *labels, const char *format, ...)
{
	va_list arguments;

	if (!family->started)
		fprintf(family->out, "# HELP tracepointd_%s %s\n# TYPE tracepointd_%s %s\n",
			family->name, family->help, family->name, family->type);
	family->started = true;
	fprintf(family->out, "tracepointd_%s%s", family->name, suffix);
	if (labels)
		write_labels(family->out, labels);
	fputc(' ', family->out);
	va_start(arguments, format);
	vfprintf(family->out, format, arguments);
	va_end(arguments);
	fputc('\n', family->out);
}

/* A member of the reply to `status`, and the metric that shows it. */
struct status_metric {
	enum {
		DAEMON,
		SUB
	} scope;
	const char *path; /* of a number, or of an object of numbers */
	const char *name, *type, *help;
	const char *label; /* for the names in such an object */
};

static const struct status_metric metrics[] = {
	{ DAEMON, "cpus", "cpus", "gauge", .help = "Online CPUs." },
	{ DAEMON, "clients", "clients", "gauge", .help = "Connections to both sockets." },
	{ DAEMON, "reloads", "reloads_total", "counter", .help = "Reloads of the config." },
	{ DAEMON, "failed_reloads", "failed_reloads_total", "counter",
	  .help = "Reloads that were refused, and changed nothing." },
	{ DAEMON, "memory.used_bytes", "memory_used_bytes", "gauge",
	  .help = "Memory that counts against the budget." },
	{ DAEMON, "memory.budget_bytes", "memory_budget_bytes", "gauge",
	  .help = "The daemon's memory budget." },
	{ SUB, "states", "subscription_state", "gauge",
	  "1 for the state that the subscription is in.", "state" },
	{ SUB, "published", "published_total", "counter",
	  .help = "Events, pairs or summaries published." },
	{ SUB, "lost", "lost_total", "counter",
	  "Records lost. slow_reader, expired and feedback add up over readers.", "reason" },
	{ SUB, "discarded", "discarded_total", "counter",
	  .help = "Events or pairs that failed keep." },
	{ SUB, "gaps", "gaps_total", "counter",
	  .help = "Times that an unknown number of events may have been missed." },
	{ SUB, "late", "late_total", "counter", .help = "Events delivered out of time order." },
	{ SUB, "readers", "readers", "gauge", .help = "Connections that follow the subscription." },
	{ SUB, "buffer_bytes", "buffer_bytes", "gauge", .help = "Size of the kernel rings." },
	{ SUB, "backlog_bytes", "backlog_bytes", "gauge",
	  .help = "Memory that holds past records." },
	{ SUB, "recorder.held_bytes", "recorder_held_bytes", "gauge",
	  .help = "Memory that holds a flight recorder's unpublished events." },
	{ SUB, "recorder.captures", "recorder_captures_total", "counter",
	  .help = "Windows that a flight recorder has published." },
	{ SUB, "recorder.ignored", "recorder_ignored_total", "counter",
	  .help = "Triggers that came in a cool-down." },
	{ SUB, "pairs.open", "pairs_open", "gauge", .help = "Starts that wait for their end." },
	{ SUB, "pairs.unmatched", "pairs_unmatched_total", "counter",
	  .help = "Starts that were never matched with an end." },
	{ SUB, "pairs.expired", "pairs_expired_total", "counter",
	  .help = "Starts that timed out." },
	{ SUB, "pairs.dropped", "pairs_dropped_total", "counter",
	  .help = "Starts dropped at the limit of open pairs." },
};

static void write_metric(struct metric_family *family, const struct status_metric *metric,
			 const struct labels *labels, json_object *owner)
{
	json_object *value = value_at(owner, metric->path);

	if (json_object_is_type(value, json_type_int))
		prometheus_sample(family, "", labels, "%s", value_json(value));
	MEMBERS_EACH(entry, metric->label ? value : NULL) {
		LABELS more = labels_with(labels, metric->label, MEMBER_NAME(entry));

		prometheus_sample(family, "", &more, "%s", value_json(MEMBER_VALUE(entry)));
	}
}

/* Gives a subscription's status the member "states", with 1 for its state and 0 for the others. */
static void add_states(json_object *sub)
{
	static const char *const names[] = { "active", "paused", "waiting" };

	value_set(sub, "states", json_object_new_object());
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		value_set_uint64(value_at(sub, "states"), names[i],
				 strcmp(value_string(sub, "state"), names[i]) == 0);
}

void prometheus_write_status(FILE *out, json_object *status)
{
	struct metric_family info = { out, "build_info", "gauge", .help = "The daemon's version." };
	struct metric_family uptime = { out, "uptime_seconds", "gauge",
					.help = "Time since it started." };
	struct metric_family degraded = {
		out, "config_degraded", "gauge",
		.help = "1 if the config has errors, and is not running as written."
	};
	LABELS none = { 0 };
	LABELS version = labels_with(&none, "version", value_string(status, "version"));

	prometheus_sample(&info, "", &version, "1");
	prometheus_sample(&uptime, "", NULL, "%.3f", value_double(status, "uptime_ns") / 1e9);
	prometheus_sample(&degraded, "", NULL, "%d", value_at(status, "degraded") != NULL);
	MEMBERS_EACH(sub, value_at(status, "subscriptions"))
		add_states(MEMBER_VALUE(sub));
	for (const struct status_metric *metric = metrics; metric < metrics + ARRAY_SIZE(metrics);
	     metric++) {
		struct metric_family family = { out, metric->name, metric->type,
						.help = metric->help };

		if (metric->scope == DAEMON)
			write_metric(&family, metric, &none, status);
		MEMBERS_EACH(sub, metric->scope == SUB ? value_at(status, "subscriptions") : NULL) {
			LABELS labels = labels_with(&none, "sub", MEMBER_NAME(sub));

			write_metric(&family, metric, &labels, MEMBER_VALUE(sub));
		}
	}
}

static void write_value(struct metric_family *family, const char *suffix,
			const struct series *series)
{
	bool is_time = series->metric->is_time;

	if (series->metric->is_real)
		prometheus_sample(family, suffix, &series->labels, "%.15Lg", series->value);
	else
		prometheus_sample(family, suffix, &series->labels, "%.*Lf", is_time ? 9 : 0,
				  series->value / (is_time ? 1e9L : 1));
}

static void write_histogram(struct metric_family *family, const struct series *series)
{
	struct metric_bucket buckets[FIXED_BUCKETS_MAX];
	size_t bucket_count = series_fixed_buckets(series, buckets);
	bool is_time = series->metric->is_time;
	uint64_t count = 0;

	for (size_t i = 0; i < bucket_count; i++) {
		CLEANUP(freep)
		char *bound =
			xasprintf("%.*Lf", is_time ? 9 : 0, buckets[i].last / (is_time ? 1e9L : 1));
		LABELS labels =
			labels_with(&series->labels, "le", i + 1 < bucket_count ? bound : "+Inf");

		count += buckets[i].count;
		prometheus_sample(family, "_bucket", &labels, "%" PRIu64, count);
	}
	write_value(family, "_sum", series);
	prometheus_sample(family, "_count", &series->labels, "%" PRIu64, count);
}

void prometheus_write_totals(FILE *out, json_object *totals)
{
	static const char *const types[] = { [METRIC_COUNTER] = "counter",
					     [METRIC_SUM] = "gauge",
					     [METRIC_HISTOGRAM] = "histogram" };
	CLEANUP(metric_set_clear) struct metric_set set = { 0 };

	MEMBERS_EACH(sub, value_at(totals, "subscriptions"))
		summary_metrics_add(&set, MEMBER_NAME(sub), MEMBER_VALUE(sub));
	/* The format wants each family in one piece. */
	for (const struct metric *metric = summary_metrics; metric->prometheus_name; metric++) {
		struct metric_family family = { out, metric->prometheus_name, types[metric->type],
						.help = metric->help };

		SERIES_EACH(series, &set) {
			if (series->metric == metric && metric->type == METRIC_HISTOGRAM)
				write_histogram(&family, series);
			else if (series->metric == metric)
				write_value(&family, "", series);
		}
	}
}
