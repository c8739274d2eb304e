/* A feed as the loop uses it. */
#include "perf/evlist.h"

#include "perf/cpu_buffer.h"

int feed_attach(struct feed *feed, struct pump *pump, struct error *err)
{
	feed->pump = pump;
	for (; feed->ring_bytes && feed->attached_count < feed->lane_count;
	     feed->attached_count++) {
		if (lane_attach(&feed->lanes[feed->attached_count]) < 0) {
			feed_detach(feed);
			return error_set(err, ENOMEM,
					 "cannot watch a ring: out of memory, or past "
					 "the sysctl fs.epoll.max_user_watches");
		}
	}
	return 0;
}

void feed_set_handler(struct feed *feed, const struct feed_handler *handler, void *userdata)
{
	feed->handler = handler;
	feed->userdata = userdata;
}

void feed_detach(struct feed *feed)
{
	while (feed->attached_count)
		lane_detach(&feed->lanes[--feed->attached_count]);
	feed->pump = NULL;
}

static void wake_lanes(struct feed *feed)
{
	for (size_t i = 0; i < feed->attached_count; i++) {
		feed->lanes[i].armed_ns = 0;
		pump_wake(feed->pump, &feed->lanes[i].ring);
	}
}

static bool same_event(const struct lane *a, size_t i, const struct lane *b, size_t j)
{
	const struct feed_key *x = &a->feed->keys[a->taps[i].event];
	const struct feed_key *y = &b->feed->keys[b->taps[j].event];

	return x->kind == y->kind && x->id == y->id && x->is_end == y->is_end;
}

/* Both lanes usually have their events in one order, so each search starts after the last find. */
static void link_taps(struct lane *lane, struct lane *old)
{
	size_t at = 0;

	for (size_t i = 0; i < lane->tap_count; i++) {
		for (size_t tries = 0; tries < old->tap_count && !lane->taps[i].replaces; tries++) {
			if (same_event(lane, i, old, at))
				lane->taps[i].replaces = &old->taps[at];
			at = (at + 1) % old->tap_count;
		}
	}
}

void feed_hold(struct feed *feed, struct feed *replaces)
{
	/* Losses during a switch cannot be counted exactly, so the throttle must not cause any. */
	feed_throttle(feed, false);
	feed->held = true;
	feed->overlaps = replaces;
	wake_lanes(feed);
	if (!replaces)
		return;
	FEED_EACH_LANE(lane, feed)
		FEED_EACH_LANE(old, replaces)
			if (old->cpu == lane->cpu)
				link_taps(lane, old);
}

void feed_release(struct feed *feed)
{
	FEED_EACH_LANE(lane, feed)
		for (size_t i = 0; i < lane->tap_count; i++)
			lane->taps[i].replaces = NULL;
	feed->held = feed->overlaps = false;
	if (feed->started && !feed->running && feed->handler->started)
		feed->handler->started(feed->userdata);
	feed->running = feed->started;
	wake_lanes(feed);
}

void feed_throttle(struct feed *feed, bool throttled)
{
	if (feed->held || !feed->ring_bytes || throttled == feed->throttled)
		return;
	FEED_EACH_LANE(lane, feed) {
		if (throttled && (lane->may_have_lost || lane_is_crowded(lane)))
			lane_report_losses(lane, false);
		tap_pause_ring(lane->ring_fd, throttled);
		lane->was_throttled = true;
	}
	feed->throttled = throttled;
	if (!throttled)
		feed_report_losses(feed);
	wake_lanes(feed);
}

void feed_report_losses(struct feed *feed)
{
	FEED_EACH_LANE(lane, feed)
		lane_report_losses(lane, false);
}

void feed_finish(struct feed *feed)
{
	feed->running = false;
	for (size_t i = 0; i < feed->attached_count; i++) {
		struct lane *lane = &feed->lanes[i];

		lane_drain(lane);
		if (lane->may_have_lost || lane->hits_ns)
			lane_report_losses(lane, true);
	}
}

void feed_read_counts(struct feed *feed, void (*add)(void *userdata, int cpu, uint64_t hits),
		      void *userdata)
{
	FEED_EACH_LANE(lane, feed) {
		uint64_t hits = lane_read(lane).hits;

		add(userdata, lane->cpu, hits - lane->hits_read);
		lane->hits_read = hits;
	}
}

bool feed_is_running(const struct feed *feed)
{
	return feed->running;
}

const struct cpuset *feed_cpus(const struct feed *feed)
{
	return &feed->cpus;
}

size_t feed_ring_bytes(const struct feed *feed)
{
	return feed->ring_bytes;
}
