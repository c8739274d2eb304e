/* The destinations of `forward`. Opening one checks its address, and does not connect. */
#pragma once

#include "ctl/net/nats_config.h"
#include "ctl/sink/batch.h"

struct sink {
	/*
	 * Connects if need be, and delivers the items that are not yet delivered. On failure it
	 * sets `error`, and can be called again.
	 */
	bool (*deliver)(struct sink *sink, struct batch *batch);
	void (*close)(struct sink *sink);
	uint64_t give_up_ns; /* once a stop was asked for */
	char error[512];
};

int sink_open_socket(const struct ctl *ctl, const char *destination, struct sink **ret);
int sink_open_journal(struct sink **ret);
int sink_open_nats(const struct nats_config *config, struct sink **ret);

/* Sets sink->error and returns false. */
bool sink_fail(struct sink *sink, const char *format, ...) PRINTF(2, 3);

/*
 * Whether a delivery may go on waiting. After a request to stop it gets a moment more, so that an
 * orderly restart repeats nothing. Fails as sink_fail() does.
 */
bool sink_may_wait(struct sink *sink);

/* The longest wait between two calls of sink_may_wait(). */
#define SINK_WAIT_MS 250
