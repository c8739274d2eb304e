/* Clocks and timestamps, in nanoseconds. */
#pragma once

#include <stdbool.h>

#include "common/units.h"

uint64_t clock_mono_ns(void);
uint64_t clock_wall_ns(void);

/* Reads a record's "time", as nanoseconds since 1970. */
bool clock_parse_rfc3339(const char *text, uint64_t *ret_ns);
