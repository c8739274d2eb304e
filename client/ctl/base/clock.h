/* Clocks and timestamps, in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "common/units.h"

uint64_t clock_read_ns(clockid_t clock);
#define clock_mono_ns() clock_read_ns(CLOCK_MONOTONIC)
#define clock_wall_ns() clock_read_ns(CLOCK_REALTIME)

/* Reads a record's "time", as nanoseconds since 1970. */
bool clock_parse_rfc3339(const char *text, uint64_t *ret_ns);

struct clock_text {
	char text[48];
};

/* Writes a time as the daemon does: in UTC, with nine decimals. */
struct clock_text clock_format_rfc3339(uint64_t ns);
