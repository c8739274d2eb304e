/* The daemon knows nothing of its earlier run, so its readers say how long a restart took. */
#pragma once

#include "ctl/base/value.h"

bool restart_gap_is(const struct tpd_record *record);

/*
 * Asks the daemon at what wall-clock time this run had opened its subscriptions. Returns 0 if the
 * run is over. *ret_reloaded says whether it has read its config again since.
 */
uint64_t restart_gap_ask_start(const struct ctl *ctl, const char *run, bool *ret_reloaded);

/* Gives a gap's tree the members "from" and "until". A time of 0 is unknown, and becomes null. */
void restart_gap_set_times(json_object *gap, uint64_t from_ns, uint64_t until_ns);
