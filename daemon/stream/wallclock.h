/* Turns the kernel's monotonic stamps into UTC. Each second's date is formatted once. */
#pragma once

#include <stdint.h>

/* "2026-12-25T04:00:00.123456789Z", quotes included. */
#define WALLCLOCK_TEXT_BYTES 32

struct wallclock {
	uint64_t offset_ns;
	uint64_t second_ns; /* the start of the second in `text`, in monotonic time */
	char text[WALLCLOCK_TEXT_BYTES];
};

/* Measures the offset. Call it at the start, and after a clock step or a suspend. */
void wallclock_sync(struct wallclock *clock);

void wallclock_set_offset(struct wallclock *clock, uint64_t offset_ns);
char *wallclock_put(struct wallclock *clock, uint64_t mono_ns, char *out);
