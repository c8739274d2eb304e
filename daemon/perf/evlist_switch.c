/* Starting, stopping and replacing feeds. Thousands of ioctls take a while, so the worker does it.
 */
#include <time.h>

#include "base/clock.h"
#include "perf/cpu_buffer.h"

/* Lets a hit that the start interrupted end before the stop, which would drop it. */
#define OVERLAP_NS (200 * NS_PER_US)

static void set_lane_running(struct lane *lane, bool running)
{
	bell_set_enabled(&lane->bell, running);
	for (size_t i = 0; i < lane->tap_count; i++) {
		struct lane_tap *tap = &lane->taps[i];

		if (!running || !tap->starts_at_exec)
			tap_set_enabled(tap->fd, running);
		tap->starts_at_exec &= !running;
	}
}

static void set_running(struct feed *feed, bool running)
{
	if (!feed)
		return;
	FEED_EACH_LANE(lane, feed)
		set_lane_running(lane, running);
	feed->started = running;
}

/* A number that differs from an earlier one if the feed may have lost a record in between. */
static uint64_t loss_mark(const struct feed *feed)
{
	uint64_t mark = 0;

	FEED_EACH_LANE(lane, feed) {
		if (tap_counts_losses())
			mark += lane_read(lane).lost;
		else if (lane_is_crowded(lane))
			return clock_mono_ns();
	}
	return mark;
}

/* A hit that either feed loses during the overlap may also be in the other's ledger. */
static bool switch_rings(struct feed *from, struct feed *to)
{
	uint64_t before = loss_mark(from);

	set_running(to, true);
	nanosleep(&(struct timespec){ .tv_nsec = OVERLAP_NS }, NULL);
	set_running(from, false);
	return loss_mark(from) == before && loss_mark(to) == 0;
}

/* Counters cannot tell hits apart, so the switch is exact only if none came during the overlap. */
static bool switch_counters(struct feed *from, struct feed *to)
{
	struct lane *next = to->lanes, *end = to->lanes + to->lane_count;
	bool exact = true;

	FEED_EACH_LANE(lane, from) {
		uint64_t before = lane_read(lane).hits;

		for (; next < end && next->cpu <= lane->cpu; next++)
			set_lane_running(next, true);
		set_lane_running(lane, false);
		exact &= lane_read(lane).hits == before;
	}
	for (; next < end; next++)
		set_lane_running(next, true);
	from->started = false;
	to->started = true;
	return exact;
}

bool feed_switch(struct feed *from, struct feed *to)
{
	if (from && to && to->overlaps)
		return to->ring_bytes ? switch_rings(from, to) : switch_counters(from, to);
	set_running(from, false);
	set_running(to, true);
	return !from || !to;
}
