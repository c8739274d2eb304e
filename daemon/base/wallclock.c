#include "base/wallclock.h"

#define SYNC_TRIES 5

void wallclock_format_second(struct wallclock *clock, uint64_t mono_ns)
{
	uint64_t wall_ns = mono_ns + clock->offset_ns;
	time_t seconds = wall_ns / NS_PER_S;
	char text[2 * WALLCLOCK_TEXT_BYTES];
	struct tm date;

	strftime(text, sizeof(text), "\"%Y-%m-%dT%H:%M:%S.000000000Z\"", gmtime_r(&seconds, &date));
	memcpy(clock->text, text, sizeof(clock->text));
	clock->second_ns = mono_ns - wall_ns % NS_PER_S;
}

void wallclock_set_offset(struct wallclock *clock, uint64_t offset_ns)
{
	clock->offset_ns = offset_ns;
	wallclock_format_second(clock, -offset_ns);
}

/* The thread may be interrupted between readings, so the quickest of several counts. */
void wallclock_sync(struct wallclock *clock)
{
	uint64_t best_ns = UINT64_MAX;

	for (int i = 0; i < SYNC_TRIES; i++) {
		uint64_t before_ns = clock_mono_ns(), wall_ns = clock_read_ns(CLOCK_REALTIME);
		uint64_t took_ns = clock_mono_ns() - before_ns;

		if (took_ns < best_ns) {
			best_ns = took_ns;
			wallclock_set_offset(clock, wall_ns - before_ns - took_ns / 2);
		}
	}
}
