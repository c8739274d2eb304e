/* Summaries as OTLP's data points. */
#pragma once

#include "ctl/metric/metric.h"
#include "ctl/otlp/message.h"

/* All zeros is the default: cumulative, with the daemon's own buckets. */
struct otlp_metrics {
	bool is_delta;              /* each point covers one interval, and nothing is remembered */
	bool fixed_buckets;         /* histograms have the doubling buckets of Prometheus's text */
	struct otlp_totals *totals; /* by subscription */
};

typedef void otlp_point_fn(void *userdata, const struct metric *metric, otlp_bytes point);

/* Takes a summary record, packs its data points into `out`, and calls `take` for each. */
void otlp_metrics_add(struct otlp_metrics *metrics, const struct tpd_record *record,
		      struct obstack *out, otlp_point_fn *take, void *userdata);

/* Packs a Metric that holds these points. */
otlp_bytes otlp_metrics_pack(const struct otlp_metrics *metrics, struct obstack *out,
			     const struct metric *metric, otlp_bytes *points, size_t count);

/* Starts one subscription's series again. Totals that lack a summary would be too low. */
void otlp_metrics_restart(struct otlp_metrics *metrics, const char *sub);

/* Forgets the totals, so that every series starts again. */
void otlp_metrics_clear(struct otlp_metrics *metrics);
