#include "ctl/export/prometheus.h"

#include "common/utf8.h"

void prometheus_sample(struct metric_family *family, const char *suffix, const char *labels,
		       const char *format, ...)
{
	va_list arguments;

	if (!family->started)
		fprintf(family->out, "# HELP tracepointd_%s %s\n# TYPE tracepointd_%s %s\n",
			family->name, family->help, family->name, family->type);
	family->started = true;
	fprintf(family->out, "tracepointd_%s%s", family->name, suffix);
	if (labels[0])
		fprintf(family->out, "{%s}", labels);
	fputc(' ', family->out);
	va_start(arguments, format);
	vfprintf(family->out, format, arguments);
	va_end(arguments);
	fputc('\n', family->out);
}

char *prometheus_label(const char *labels, const char *name, const char *value)
{
	char *text;
	FILE *out = memstream_open(&text);

	fprintf(out, "%s%s%s=\"", labels, labels[0] ? "," : "", name);
	/* The format has three escapes. Other unsafe characters are spelled out, as for a terminal.
	 */
	for (size_t size; *value; value += size) {
		uint32_t code;

		size = utf8_decode(value, SIZE_MAX, &code);
		if (code == '\n' || code == '"' || code == '\\')
			fprintf(out, "\\%c", code == '\n' ? 'n' : *value);
		else if (code == UTF8_INVALID || (code < 0x80 && utf8_needs_escape(code)))
			fprintf(out, "\\\\x%02x", (unsigned char)*value);
		else if (utf8_needs_escape(code))
			fprintf(out, code > 0xffff ? "\\\\U%08x" : "\\\\u%04x", code);
		else
			fwrite(value, 1, size, out);
	}
	fputc('"', out);
	fclose(out);
	return text;
}

/* A member of the reply to `status`, and the metric that shows it. */
struct metric {
	enum {
		DAEMON,
		SUB
	} scope;
	const char *path; /* of a number, or of an object of numbers */
	const char *name, *type, *help;
	const char *label; /* for the names in such an object */
};

static const struct metric metrics[] = {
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
	{ SUB, "late", "late_total", "counter", .help = "Events delivered out of time order." },
	{ SUB, "readers", "readers", "gauge", .help = "Connections that follow the subscription." },
	{ SUB, "buffer_bytes", "buffer_bytes", "gauge", .help = "Size of the kernel rings." },
	{ SUB, "backlog_bytes", "backlog_bytes", "gauge",
	  .help = "Memory that holds past records." },
	{ SUB, "pairs.open", "pairs_open", "gauge", .help = "Starts that wait for their end." },
	{ SUB, "pairs.unmatched", "pairs_unmatched_total", "counter",
	  .help = "Starts that were never matched with an end." },
	{ SUB, "pairs.expired", "pairs_expired_total", "counter",
	  .help = "Starts that timed out." },
	{ SUB, "pairs.dropped", "pairs_dropped_total", "counter",
	  .help = "Starts dropped at the limit of open pairs." },
};

static void write_metric(struct metric_family *family, const struct metric *metric,
			 const char *labels, json_object *owner)
{
	json_object *value = value_at(owner, metric->path);

	if (json_object_is_type(value, json_type_int))
		prometheus_sample(family, "", labels, "%s", value_json(value));
	MEMBERS_EACH(entry, metric->label ? value : NULL) {
		CLEANUP(freep)
		char *more = prometheus_label(labels, metric->label, MEMBER_NAME(entry));

		prometheus_sample(family, "", more, "%s", value_json(MEMBER_VALUE(entry)));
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
	CLEANUP(freep)
	char *version = prometheus_label("", "version", value_string(status, "version"));

	prometheus_sample(&info, "", version, "1");
	prometheus_sample(&uptime, "", "", "%.3f", value_double(status, "uptime_ns") / 1e9);
	prometheus_sample(&degraded, "", "", "%d", value_at(status, "degraded") != NULL);
	MEMBERS_EACH(sub, value_at(status, "subscriptions"))
		add_states(MEMBER_VALUE(sub));
	for (const struct metric *metric = metrics; metric < metrics + ARRAY_SIZE(metrics);
	     metric++) {
		struct metric_family family = { out, metric->name, metric->type,
						.help = metric->help };

		if (metric->scope == DAEMON)
			write_metric(&family, metric, "", status);
		MEMBERS_EACH(sub, metric->scope == SUB ? value_at(status, "subscriptions") : NULL) {
			CLEANUP(freep) char *labels = prometheus_label("", "sub", MEMBER_NAME(sub));

			write_metric(&family, metric, labels, MEMBER_VALUE(sub));
		}
	}
}
