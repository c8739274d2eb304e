/* The side-band events that meet one tracker_need, and the handler that applies their records. */
#pragma once

#include "perf/evlist.h"
#include "process/tracker.h"
#include "process/tracker_need.h"
#include "source/source.h"

/* No ring is made smaller than this, even where memory is short. */
#define TRACKER_INPUT_RING_MIN_BYTES (64 * KIB)

struct tracker_input;

/* Worker. Adds its events to config, and sizes the rings. The caller frees *ret, also on failure.
 */
int tracker_input_new(struct tracker *tracker, const struct tracker_need *need,
		      struct source_catalog *catalog, unsigned cpu_count,
		      struct evlist_config *config, struct tracker_input **ret, struct error *err);
void tracker_input_free(struct tracker_input *input);

/* Loop. Makes it the handler of the evlist that was opened from that config. */
void tracker_input_set_handler(struct tracker_input *input, struct evlist *evlist);
