/* What a subscription, or several together, need the kernel to tell the tracker. It is plain data.
 */
#pragma once

#include <stdbool.h>

#include "base/strv.h"
#include "process/proc_attrs.h"

/* These come from a process's memory, so they are taken only within a subscription's scope. */
#define ATTRS_IN_SCOPE (ATTR(EXE) | ATTR(ARGV) | ATTR(MAPS) | ATTR(EXEC_IDS))

/* All zeros needs nothing. */
struct tracker_need {
	bool tasks; /* forks, execs, renamings and exits */
	unsigned attrs;
	char *exec_filter; /* Only the stacks of these execs are copied. In the kernel's syntax. */
	/* Execs that will lead to an event, so that missing arguments are worth reading at once.
	 * Each is a filter as users write them, or "" for all. */
	struct strv prefetch_filters;
	size_t ring_bytes; /* of the subscription's own rings */
};

/* Adds the attributes without which those that it has cannot be trusted. */
void tracker_need_complete(struct tracker_need *need);

/* Adds the part of from that concerns these attributes. Returns -ENOMEM. */
int tracker_need_add(struct tracker_need *need, const struct tracker_need *from, unsigned attrs);
void tracker_need_clear(struct tracker_need *need);

/* Whether events that were opened for need give all that part asks for, whatever their rings. */
bool tracker_need_covers(const struct tracker_need *need, const struct tracker_need *part);

/* How much of the stack is copied at each exec, or 0. */
uint32_t tracker_need_copy_bytes(const struct tracker_need *need);
