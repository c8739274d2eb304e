/*
 * Numbers with units, as people type them in a config or on a command line: "250", "4 MiB", "1.5s".
 *
 * Units ignore case and may follow a space. Zero needs no unit. A parser returns -EINVAL for text
 * that is not such a number, and -ERANGE for a value that does not fit in 64 bits.
 */
#pragma once

#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

enum units_kind {
	UNITS_COUNT,    /* a whole number */
	UNITS_SIZE,     /* bytes; K, M and G are powers of 1024 */
	UNITS_DURATION, /* nanoseconds; ns, us, ms, s, m, h and d */
};

int units_parse(enum units_kind kind, const char *text, uint64_t *ret);

/* Reads either, as filters do. Only here does case count: 5m is a time, and 5M a size. */
int units_parse_size_or_time(const char *text, uint64_t *ret);

/* Writes the exact value in the largest unit that divides it, days aside, and returns buffer. */
const char *units_format(enum units_kind kind, uint64_t value, char buffer[static 32]);
