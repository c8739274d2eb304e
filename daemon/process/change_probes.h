/*
 * Chooses the events by which the kernel tells that a task has changed its ids or its root
 * directory. No side-band record does. System call tracepoints come last, since while one is open
 * every system call on the host is slower.
 */
#pragma once

#include "perf/evlist_config.h"
#include "process/proc_attrs.h"
#include "source/source.h"

/*
 * Worker. Adds the events for PROC_IDS or PROC_ROOT to config, or none if the kernel has none.
 * The caller releases probe once they are closed.
 */
int change_probes_add(enum proc_attr attr, struct source_catalog *catalog,
		      struct evlist_config *config, struct event_source *probe, struct error *err);
