/*
 * Keeps the activity of a shipped service, such as a forwarder, out of the events that it carries.
 * A shipped service is a reader in a system unit named tracepointd-*.service, which only root can
 * make. No other reader is ever left out of a stream that others share.
 */
#pragma once

#include "engine/subscription.h"

/* One lookup runs at a time, on the worker, since reading a process's cgroup can block. */
struct unit_lookup {
	struct job job;
	pid_t pid;
	uid_t uid;
	bool is_running, is_shipped;
};

/* Whether a shipped service that follows the subscription caused the sample. */
bool shipped_services_caused(const struct subscription *sub, const struct sample *sample);
