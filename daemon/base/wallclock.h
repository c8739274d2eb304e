/* Turns the kernel's monotonic stamps into UTC. Each second's date is formatted once. */
#pragma once

#include "base/clock.h"
#include "base/put.h"
#include "base/util.h"

/* "2026-12-25T04:00:00.123456789Z", quotes included. */
#define WALLCLOCK_TEXT_BYTES 32
#define WALLCLOCK_FRACTION_OFFSET 21

struct wallclock {
	uint64_t offset_ns;
	uint64_t second_ns; /* the start of the second in `text`, in monotonic time */
	char text[WALLCLOCK_TEXT_BYTES];
};

/* Measures the offset. Call it at the start, and after a clock step or a suspend. */
void wallclock_sync(struct wallclock *clock);

void wallclock_set_offset(struct wallclock *clock, uint64_t offset_ns);
void wallclock_format_second(struct wallclock *clock, uint64_t mono_ns);

static inline char *wallclock_put(struct wallclock *clock, uint64_t mono_ns, char *out)
{
	if (UNLIKELY(mono_ns - clock->second_ns >= NS_PER_S))
		wallclock_format_second(clock, mono_ns);
	memcpy(out, clock->text, sizeof(clock->text));
	return PUT_LITERAL(
		put_nine_digits(out + WALLCLOCK_FRACTION_OFFSET, mono_ns - clock->second_ns),
		"Z\"");
}
