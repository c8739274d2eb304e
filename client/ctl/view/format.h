/* Numbers in short form, for people. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BAR_COLUMNS_MAX 60

/* Returned by value, so that printf("%s", format_count(n).text) needs no buffer. */
struct formatted {
	char text[BAR_COLUMNS_MAX * 3 + 1]; /* a block of a bar has three bytes */
};

struct formatted format_count(double count); /* 950, 12.3k, 4.56M */
struct formatted format_bytes(double bytes); /* 512B, 4.00MiB */
struct formatted format_duration(double ns); /* 850ns, 1.25ms, 3h07m */

/* A wall-clock time in the local zone, with microseconds, and with its date unless that is today.
 */
struct formatted format_time(uint64_t ns);

/* The same for the end of a span, which also has its date if the start has one. */
struct formatted format_end_time(uint64_t ns, uint64_t start_ns);

/* A bar that fills `columns`, at most BAR_COLUMNS_MAX, at a share of 1. */
struct formatted format_bar(double share, size_t columns);
