/* What tells this run of the daemon from any other, here or elsewhere. */
#pragma once

#include <stdint.h>

#include "base/text.h"

struct identity {
	char run[33], boot_id[37]; /* boot_id is empty if it is unknown */
	const char *host_name;     /* or NULL, for the host's own */
	uint64_t start_ns;
};

void identity_init(struct identity *identity, const char *host_name);

/* Appends the members of `hello` that come before its subscriptions. */
void identity_put_members(const struct identity *identity, struct text *out);
