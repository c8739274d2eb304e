/* Prometheus's text format. */
#pragma once

#include "ctl/base/value.h"
#include "ctl/metric/metric.h"

/* Writes the samples of one metric family, and its HELP and TYPE lines before the first. */
struct metric_family {
	FILE *out;
	const char *name; /* without "tracepointd_" */
	const char *type, *help;
	bool started;
};

/* labels may be NULL. suffix is "" or such as "_bucket". */
void prometheus_sample(struct metric_family *family, const char *suffix,
		       const struct labels *labels, const char *format, ...) PRINTF(4, 5);

/* The daemon's health, from the result of `status`. */
void prometheus_write_status(FILE *out, json_object *status);

/* Every summary, from the result of `totals`. */
void prometheus_write_totals(FILE *out, json_object *totals);
