#include "ctl/export/prometheus.h"

void prometheus_sample(struct metric_family *family, const char *suffix, const char *labels,
		       const char *format, ...)
{
	va_list arguments;

	if (!family->started)
		fprintf(family->out, "# HELP tracepointd_%s %s\n# TYPE tracepointd_%s %s\n",
			family->name, family->help, family->name, family->type);
	family->started = true;
	fprintf(family->out, "tracepointd_%s%s", family->name, suffix);
	if (labels)
		fprintf(family->out, "{%s}", labels);
	fputc(' ', family->out);
	va_start(arguments, format);
	vfprintf(family->out, format, arguments);
	va_end(arguments);
	fputc('\n', family->out);
}

void prometheus_label(char **labels, const char *name, const char *value)
{
	CLEANUP(freep) char *before = *labels;
	FILE *out = memstream_open(labels);

	fprintf(out, "%s%s%s=\"", before ? before : "", before ? "," : "", name);
	for (; *value; value++) {
		/* The format can escape no other control character, and `metrics` may be on a
		 * terminal. */
		if (*value == '\n')
			fputs("\\n", out);
		else if (*value == '"' || *value == '\\')
			fprintf(out, "\\%c", *value);
		else if ((unsigned char)*value < ' ' || *value == 0x7f)
			fprintf(out, "\\\\x%02x", *value);
		else if (*value == '\xc2' && (value[1] & 0xe0) == 0x80)
			fprintf(out, "\\\\u%04x", (unsigned char)*++value);
		else
			fputc(*value, out);
	}
	fputc('"', out);
	fclose(out);
}

struct metric {
	const char *path; /* of a number, or of an object of numbers */
	const char *name, *type, *help;
	const char *label; /* for the names in such an object */
};

static const struct metric daemon_metrics[] = {
	{ "cpus", "cpus", "gauge", .help = "Online CPUs." },
	{ "clients", "clients", "gauge", .help = "Connections to both sockets." },
	{ "reloads", "reloads_total", "counter", .help = "Reloads of the config." },
	{ "failed_reloads", "failed_reloads_total", "counter",
	  .help = "Reloads that were refused, and changed nothing." },
};

static const struct metric subscription_metrics[] = {
	{ "published", "published_total", "counter",
	  .help = "Events, pairs or summaries published." },
	{ "lost", "lost_total", "counter",
	  "Records lost. slow_reader and expired add up over readers.", "reason" },
	{ "late", "late_total", "counter", .help = "Events delivered out of time order." },
	{ "readers", "readers", "gauge", .help = "Connections that follow the subscription." },
	{ "buffer_bytes", "buffer_bytes", "gauge", .help = "Size of the kernel rings." },
	{ "backlog_bytes", "backlog_bytes", "gauge", .help = "Memory that holds past records." },
	{ "pairs.open", "pairs_open", "gauge", .help = "Starts that wait for their end." },
	{ "pairs.unmatched", "pairs_unmatched_total", "counter",
	  .help = "Starts that were never matched with an end." },
	{ "pairs.expired", "pairs_expired_total", "counter", .help = "Starts that timed out." },
	{ "pairs.dropped", "pairs_dropped_total", "counter",
	  .help = "Starts dropped at the limit of open pairs." },
};

/* sub is NULL for a metric of the whole daemon. */
static void write_metric(struct metric_family *family, const struct metric *metric, const char *sub,
			 json_object *owner)
{
	json_object *value = value_at(owner, metric->path);
	CLEANUP(freep) char *labels = NULL;

	if (sub)
		prometheus_label(&labels, "sub", sub);
	if (json_object_is_type(value, json_type_int))
		prometheus_sample(family, "", labels, "%s", value_json(value));
	MEMBERS_EACH(entry, labels && metric->label ? value : NULL) {
		CLEANUP(freep) char *more = xasprintf("%s", labels);

		prometheus_label(&more, metric->label, MEMBER_NAME(entry));
		prometheus_sample(family, "", more, "%s", value_json(MEMBER_VALUE(entry)));
	}
}

static void write_states(FILE *out, json_object *subs)
{
	static const char *const states[] = { "active", "paused", "waiting" };
	struct metric_family family = { out, "subscription_state", "gauge",
					.help = "1 for the state that the subscription is in." };

	MEMBERS_EACH(sub, subs) {
		for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
			CLEANUP(freep) char *labels = NULL;

			prometheus_label(&labels, "sub", MEMBER_NAME(sub));
			prometheus_label(&labels, "state", states[i]);
			prometheus_sample(
				&family, "", labels, "%d",
				!strcmp(value_string(MEMBER_VALUE(sub), "state"), states[i]));
		}
	}
}

void prometheus_write_status(FILE *out, json_object *status)
{
	struct metric_family info = { out, "build_info", "gauge", .help = "The daemon's version." };
	struct metric_family uptime = { out, "uptime_seconds", "gauge",
					.help = "Time since it started." };
	json_object *subs = value_at(status, "subscriptions");
	CLEANUP(freep) char *version = NULL;

	prometheus_label(&version, "version", value_string(status, "version"));
	prometheus_sample(&info, "", version, "1");
	prometheus_sample(&uptime, "", NULL, "%.3f", value_double(status, "uptime_ns") / 1e9);
	for (size_t i = 0; i < ARRAY_SIZE(daemon_metrics); i++) {
		const struct metric *metric = &daemon_metrics[i];

		write_metric(&(struct metric_family){ out, metric->name, metric->type,
						      .help = metric->help },
			     metric, NULL, status);
	}
	write_states(out, subs);
	for (size_t i = 0; i < ARRAY_SIZE(subscription_metrics); i++) {
		const struct metric *metric = &subscription_metrics[i];
		struct metric_family family = { out, metric->name, metric->type,
						.help = metric->help };

		MEMBERS_EACH(sub, subs)
			write_metric(&family, metric, MEMBER_NAME(sub), MEMBER_VALUE(sub));
	}
}
