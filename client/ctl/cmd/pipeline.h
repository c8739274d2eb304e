/* The one loop that carries records from an input, through any filters, to a sink. */
#pragma once

#include "ctl/sink/sink.h"

struct pipeline {
	struct input *input;
	struct sink *sink;
	struct filter *filters;    /* a list; may be NULL */
	struct cursor_file cursor; /* loaded already, if it is used */
	uint64_t max_count;        /* of events and summaries; 0 for no limit */
	uint64_t duration_ns;      /* 0 for no limit */
	bool ends_at_bye;          /* it does not wait for a daemon that has said goodbye */
	const char *destination;   /* names a sink that delivers, in messages */

	uint64_t count;
	struct batch *batch;
};

/*
 * Runs until the input ends or a limit is reached, then closes and frees every part. An input or
 * sink that failed to open may be passed as NULL, which gives EXIT_FAILURE.
 */
int pipeline_run(struct pipeline *pipeline);
