/* Times and quantities, as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/units.h"

/* Returned by value, so that printf("%s", format_count(n).text) needs no buffer. */
struct formatted {
	char text[32];
};

struct formatted format_count(double count); /* 950, 12.3k, 4.56M */
struct formatted format_bytes(double bytes); /* 512B, 4.00MiB */
struct formatted format_duration(double ns); /* 850ns, 1.25ms, 3h07m */

/* Reads 500us, 10ms, 1.5s, 5m, 2h or 7d. Zero is refused. */
bool units_parse_duration(const char *text, uint64_t *ret_ns);

/* Reads a record's "time", as nanoseconds since 1970. */
bool clock_parse_rfc3339(const char *text, uint64_t *ret_ns);

uint64_t clock_mono_ns(void);
uint64_t clock_wall_ns(void);
