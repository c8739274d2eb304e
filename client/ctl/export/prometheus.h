/* Prometheus's text format. */
#pragma once

#include "ctl/base/value.h"

/* Writes the samples of one metric family, and its HELP and TYPE lines before the first. */
struct metric_family {
	FILE *out;
	const char *name; /* without "tracepointd_" */
	const char *type, *help;
	bool started;
};

/* labels is "" or text from prometheus_label(). suffix is "" or such as "_bucket". */
void prometheus_sample(struct metric_family *family, const char *suffix, const char *labels,
		       const char *format, ...) PRINTF(4, 5);

/* Returns labels, which may be "", with one more label. The caller frees the result. */
char *prometheus_label(const char *labels, const char *name, const char *value);

/* The daemon's health, from the result of `status`. */
void prometheus_write_status(FILE *out, json_object *status);

/* Every summary, from the result of `totals`. */
void prometheus_write_totals(FILE *out, json_object *totals);
