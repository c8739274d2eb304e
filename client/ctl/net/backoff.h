/* Growing pauses between retries. They are randomised, so that hosts do not all retry at once. */
#pragma once

#include <sys/random.h>

#include "ctl/base/ctl.h"

#define BACKOFF_FIRST_NS (100 * NS_PER_MS)
#define BACKOFF_LAST_NS (10 * NS_PER_S)

/* Returns when to try again. *pause_ns is 0 after a success. */
static inline uint64_t backoff_next_ns(uint64_t *pause_ns)
{
	uint64_t chance;

	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
		chance = 0;
	*pause_ns = *pause_ns ? MIN(2 * *pause_ns, BACKOFF_LAST_NS) : BACKOFF_FIRST_NS;
	return clock_mono_ns() + *pause_ns - chance % (*pause_ns / 2);
}
