/* The values of --since and --until, as people type them. */
#pragma once

#include "ctl/base/ctl.h"

#define TIME_SPAN_NO_END ((uint64_t)INT64_MAX)

/* Wall-clock times, both included. An open span starts at 0, or ends at TIME_SPAN_NO_END. */
struct time_span {
	uint64_t since_ns, until_ns;
};

#define TIME_SPAN_HELP                                                                             \
	"A time T is 90m or 1h30m (that long ago), 03:12, 'yesterday 03:12',\n"                    \
	"'2026-12-24 03:12:05' or RFC 3339. It is local, unless it ends in UTC or +01:00.\n"

/*
 * Either text may be NULL. A local time that occurs twice, as daylight saving ends, is read so that
 * the span is widest.
 */
bool time_span_parse(const char *since, const char *until, uint64_t now_ns, struct time_span *ret,
		     struct error *error);

/* The same for a command, which exits after a mistake. */
struct time_span time_span_from_args(const struct ctl *ctl, const char *since, const char *until);
