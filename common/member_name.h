/* The short names of a record's context, which daemon and client must read alike. */
#pragma once

#include <stdbool.h>
#include <string.h>

/*
 * Whether "process." or "cgroup." may be left out before name. `path` and `id` are common names of
 * fields, and must not come to mean something else for an event that lacks them.
 */
static inline bool member_name_may_be_short(const char *name)
{
	return strcasecmp(name, "path") != 0 && strcasecmp(name, "id") != 0;
}
