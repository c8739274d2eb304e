/* Reads clocks. Samples are stamped with CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#include "common/units.h"

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_mono_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline struct timeval clock_timeval(uint64_t ns)
{
	return (struct timeval){ .tv_sec = ns / NS_PER_S, .tv_usec = ns % NS_PER_S / NS_PER_US };
}
