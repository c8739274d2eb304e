/*
 * journald acknowledges nothing, and drops entries without telling the sender. These functions find
 * out beforehand what it would drop, from files that every user can read.
 */
#pragma once

#include "ctl/base/ctl.h"

struct journald_limits {
	uint64_t burst, interval_ns; /* the rate limit of this process's unit; 0 if there is none */
	bool stores_info; /* false if Storage or MaxLevelStore discards the priority info */
};

struct journald_limits journald_read_limits(void);

/* Returns whether journald listens and has room on its disk, and otherwise sets error. */
bool journald_is_ready(struct error *error);
