/* The records of every host that forwards to a JetStream stream, as one source. */
#pragma once

#include "ctl/input/input.h"
#include "ctl/net/nats_config.h"

/*
 * Starts at the cursor; without one at start_ns since 1970, or if that is 0 with the next record.
 * subs is a NULL-terminated list of globs, and empty for all. Repeats are left out.
 */
int input_open_nats(const struct nats_config *config, char **subs, const struct cursor_file *cursor,
		    uint64_t start_ns, struct input **ret);
