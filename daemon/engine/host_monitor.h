/* Notices when the host changes underneath the daemon. It never polls while the kernel can tell. */
#pragma once

#include <event2/event.h>

#include "base/error.h"

enum {
	HOST_CPUS = 1 << 0,
	HOST_MODULES = 1 << 1,
	HOST_CGROUPS = 1 << 2,
	HOST_CLOCK = 1 << 3,
	HOST_PROBES = 1 << 4,  /* their miss counts, and the files that they are in */
	HOST_UNLOADS = 1 << 5, /* of modules; it comes with HOST_MODULES */
};

struct host_monitor;

/* `changed` gets the HOST_* that may have changed. */
int host_monitor_new(struct event_base *base, void (*changed)(void *userdata, unsigned what),
		     void *userdata, struct host_monitor **ret, struct error *err);
void host_monitor_free(struct host_monitor *host);

/* Any event of a watch that is added to this inotify descriptor counts as HOST_CGROUPS and
 * HOST_PROBES. */
int host_monitor_inotify_fd(const struct host_monitor *host);
