/*
 * The upkeep of probes. The kernel announces neither a missed hit nor a replaced file, so while a
 * subscription has probes the engine looks for both every second.
 */
#pragma once

#include "engine/engine_state.h"

/* Loop, after each transaction. Reports new misses, and sets the timer if it is needed. */
void probe_monitor_update(struct engine *engine);
void probe_monitor_on_timer(int fd, short what, void *engine);

/* Loop, after a lookup. Has the cache of the sources freed, unless another lookup follows soon. */
void probe_monitor_expire_cache(struct engine *engine);
void probe_monitor_on_cache_timer(int fd, short what, void *engine);

/* Loop. Has the probes that no subscription uses removed, once their descriptors are closed. */
void probe_monitor_collect(struct engine *engine);

/* Worker. Whether it needs a new version because of a file. Each change is reported once. */
bool probe_monitor_files_changed(struct subscription *sub);
