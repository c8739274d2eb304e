/* Notices when the host changes underneath the daemon. It never polls while the kernel can tell. */
#pragma once

#include <event2/event.h>

#include "base/error.h"

enum {
	HOST_CPUS = 1 << 0,
	HOST_MODULES = 1 << 1,
	HOST_CGROUPS = 1 << 2,
	HOST_CLOCK = 1 << 3,
};

struct host;

/* `changed` gets the HOST_* that may have changed. */
int host_new(struct event_base *base, void (*changed)(void *userdata, unsigned what),
	     void *userdata, struct host **ret, struct error *err);
void host_free(struct host *host);

/* Any event of a watch that is added to this inotify descriptor counts as HOST_CGROUPS. */
int host_inotify_fd(const struct host *host);
