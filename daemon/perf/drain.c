#include "perf/drain.h"

#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "base/loop.h"

/* A record becomes visible some microseconds after its stamp, so the newest are held back. */
#define SLACK_NS NS_PER_MS
/* A small ring cannot hold a millisecond of a flood. */
#define SMALL_RING_BYTES (256 * KIB)
#define SMALL_RING_SLACK_NS (100 * NS_PER_US)

/* A lone event waits one short tick. While events keep coming the tick doubles, to batch them. */
#define TICK_MIN_NS (1500 * NS_PER_US)
#define TICK_TRICKLE_NS (12 * NS_PER_MS) /* the most, for fewer than TRICKLE_RECORDS a pass */
#define TICK_MAX_NS (24 * NS_PER_MS)
#define TRICKLE_RECORDS 16
#define QUIET_NS (8 * NS_PER_MS)
#define POLL_NS (20 * NS_PER_MS)
#define SLOW_POLL_NS (100 * NS_PER_MS)
#define RETRY_NS NS_PER_MS

/* A batch's output is small enough to stay in the cache. Between passes, requests are served. */
#define BATCH_RECORDS 1024
#define PASS_BATCHES 8

#define POLL_FIRST_SIZE 32
#define POLLS_MAX 8

struct drain {
	struct event_base *base;
	struct merge *merge;
	struct drain_hooks hooks;
	struct list watched, sideband, timers;
	struct signal_watch signals;
	size_t ring_count;
	uint64_t next_rank;

	int timer_fd;
	struct event *timerfd_event, *pass;
	uint64_t timer_ns;
	bool in_pass;
	bool is_continuing;     /* the next pass follows the last at once */
	unsigned polls;         /* since the pass was queued */
	uint64_t pass_limit_ns; /* of the pass that is queued or running */
	uint64_t waiting_ns;    /* of the oldest sample that the last pass put off */
	size_t records;         /* delivered since the last pass, side-band ones included */
	uint64_t tick_ns, delivered_ns;
};

static void set_timer(struct drain *drain, uint64_t at_ns)
{
	struct itimerspec when = { 0 };

	if (at_ns != DRAIN_NEVER)
		when.it_value = (struct timespec){ at_ns / NS_PER_S, at_ns % NS_PER_S };
	timerfd_settime(drain->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
	drain->timer_ns = at_ns;
}

static void pass_by(struct drain *drain, uint64_t at_ns)
{
	if (at_ns < drain->timer_ns && !drain->in_pass)
		set_timer(drain, at_ns);
}

static void poll_first(struct drain *drain)
{
	event_base_get_max_events(drain->base, EVENT_BASE_COUNT_ACTIVE, true);
	drain->polls++;
	loop_timer_soon(drain->pass);
}

/*
 * The pass runs in the loop's next turn. The poll in between then reports the wake-up event of
 * every ring that has a record older than the limit, however long this thread was kept waiting.
 */
static void queue_pass(struct drain *drain, uint64_t slack_ns)
{
	if (evtimer_pending(drain->pass, NULL))
		return;
	drain->pass_limit_ns = MAX(drain->pass_limit_ns, clock_mono_ns() - slack_ns);
	drain->polls = 0;
	poll_first(drain);
}

/* libevent takes POLL_FIRST_SIZE descriptors from a poll, and more only after a full poll. */
static bool may_have_missed_wakeups(struct drain *drain)
{
	return event_base_get_max_events(drain->base, EVENT_BASE_COUNT_ACTIVE, false) >=
		       POLL_FIRST_SIZE &&
	       drain->polls < POLLS_MAX;
}

static void begin_rings(struct drain *drain, struct list *rings)
{
	merge_reset(drain->merge);
	LIST_EACH(struct drain_ring, ring, rings, link) {
		ring->source.group->waiting_ns = DRAIN_NEVER;
		if (ring->begin(ring))
			merge_add(drain->merge, &ring->source);
	}
}

/*
 * No slack is needed here. If one record causes another, as a fork does an exec, the first is whole
 * before the second is stamped.
 */
void drain_sideband(struct drain *drain)
{
	uint64_t now_ns = clock_mono_ns();
	size_t budget = SIZE_MAX;

	begin_rings(drain, &drain->sideband);
	merge_deliver(drain->merge, now_ns, &budget);
	drain->records += SIZE_MAX - budget;
	LIST_EACH(struct drain_ring, ring, &drain->sideband, link)
		ring->end(ring, now_ns);
}

static enum drain_need end_rings(struct drain *drain, uint64_t limit_ns)
{
	enum drain_need most = DRAIN_ASLEEP;

	drain->waiting_ns = DRAIN_NEVER;
	LIST_EACH(struct drain_ring, ring, &drain->watched, link) {
		enum drain_need need = ring->end(ring, limit_ns);

		drain->waiting_ns = MIN(drain->waiting_ns, ring->source.group->waiting_ns);
		if (need == DRAIN_ASLEEP)
			list_remove(&ring->link);
		most = MAX(most, need);
	}
	return most;
}

/* The first timer that is not waiting for a sample that was put off, or NULL. */
static struct stream_timer *next_timer(const struct drain *drain)
{
	LIST_EACH(struct stream_timer, timer, &drain->timers, link)
		if (!timer->group || timer->group->waiting_ns > timer->at_ns)
			return timer;
	return NULL;
}

static uint64_t next_timer_ns(const struct drain *drain)
{
	const struct stream_timer *timer = next_timer(drain);

	return timer ? timer->at_ns : DRAIN_NEVER;
}

/* Returns whether it got as far as *limit_ns, which is the end of the pass or the next timer. */
static bool deliver(struct drain *drain, uint64_t *limit_ns)
{
	bool is_done = false;

	for (int batch = 0; batch < PASS_BATCHES && !is_done; batch++) {
		size_t budget = BATCH_RECORDS;

		*limit_ns = MIN(drain->pass_limit_ns, next_timer_ns(drain));
		/* The limit moves on if the timer that set it has now to wait. */
		is_done = merge_deliver(drain->merge, *limit_ns, &budget) &&
			  *limit_ns >= MIN(drain->pass_limit_ns, next_timer_ns(drain));
		drain->records += BATCH_RECORDS - budget;
		if (budget < BATCH_RECORDS) {
			drain->delivered_ns = drain->pass_limit_ns + SLACK_NS;
			drain->hooks.flush(drain->hooks.userdata);
		}
	}
	return is_done;
}

static bool fire_timers(struct drain *drain, uint64_t limit_ns)
{
	bool fired = false;

	for (; next_timer_ns(drain) <= limit_ns; fired = true) {
		struct stream_timer *timer = next_timer(drain);

		stream_timer_cancel(timer);
		timer->fire(timer);
	}
	return fired;
}

static uint64_t next_pass_ns(struct drain *drain, enum drain_need need)
{
	uint64_t now_ns = clock_mono_ns(), due_ns = next_timer_ns(drain);

	if (drain->waiting_ns != DRAIN_NEVER)
		return now_ns + RETRY_NS;
	if (due_ns != DRAIN_NEVER)
		due_ns += SLACK_NS;
	if (need == DRAIN_BUSY)
		return MIN(due_ns, now_ns + drain->tick_ns);
	if (need == DRAIN_POLL_SLOWLY)
		return MIN(due_ns, now_ns + SLOW_POLL_NS);
	return need == DRAIN_POLL ? MIN(due_ns, now_ns + POLL_NS) : due_ns;
}

static void on_pass(int fd, short what, void *userdata)
{
	struct drain *drain = userdata;
	uint64_t limit_ns;

	if (may_have_missed_wakeups(drain)) {
		poll_first(drain);
		return;
	}
	drain->in_pass = true;
	drain_sideband(drain);
	begin_rings(drain, &drain->watched);

	bool is_done = deliver(drain, &limit_ns);

	if (drain->records)
		drain->tick_ns =
			MIN(2 * drain->tick_ns,
			    drain->records < TRICKLE_RECORDS ? TICK_TRICKLE_NS : TICK_MAX_NS);
	else if (!drain->is_continuing)
		drain->tick_ns = TICK_MIN_NS;
	drain->records = 0;

	enum drain_need need = end_rings(drain, limit_ns);

	drain->hooks.passed(drain->hooks.userdata,
			    MIN(MIN(limit_ns, merge_next_ns(drain->merge)), drain->waiting_ns));
	/* After timers, the next pass goes beyond them, and sees the rings that they woke. */
	drain->is_continuing = !is_done || fire_timers(drain, limit_ns);
	drain->hooks.flush(drain->hooks.userdata);
	drain->in_pass = false;

	if (drain->is_continuing)
		queue_pass(drain, SLACK_NS);
	else
		set_timer(drain, next_pass_ns(drain, need));
}

/* The timer is edge-triggered and set afresh after each pass, so it never has to be read. */
static void on_timer(int fd, short what, void *userdata)
{
	queue_pass(userdata, SLACK_NS);
}

int drain_new(struct event_base *base, const struct drain_hooks *hooks, struct drain **ret,
	      struct error *err)
{
	CLEANUP(close_fd) int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (fd < 0)
		return error_set(err, errno, "cannot create a timer: %m");

	struct drain *drain = malloc(sizeof(*drain));
	if (!drain)
		return error_no_memory(err);
	*drain = (struct drain){
		.base = base,
		.merge = merge_new(),
		.hooks = *hooks,
		.timerfd_event = event_new(base, fd, EV_READ | EV_PERSIST | EV_ET, on_timer, drain),
		.pass = evtimer_new(base, on_pass, drain),
		.timer_ns = DRAIN_NEVER,
		.waiting_ns = DRAIN_NEVER,
		.tick_ns = TICK_MIN_NS,
	};
	drain->timer_fd = take_fd(&fd);
	list_init(&drain->watched);
	list_init(&drain->sideband);
	list_init(&drain->timers);

	int r = signal_watch_init(&drain->signals, base);

	if (r < 0 || !drain->merge || !drain->timerfd_event || !drain->pass ||
	    event_add(drain->timerfd_event, NULL) < 0) {
		drain_free(drain);
		return r < 0 ? error_set(err, r, "cannot create a signalfd: %m")
			     : error_no_memory(err);
	}
	*ret = drain;
	return 0;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	loop_event_free(drain->timerfd_event);
	loop_event_free(drain->pass);
	close_fd(&drain->timer_fd);
	signal_watch_clear(&drain->signals);
	merge_free(drain->merge);
	free(drain);
}

struct event_base *drain_base(const struct drain *drain)
{
	return drain->base;
}

struct signal_watch *drain_signals(struct drain *drain)
{
	return &drain->signals;
}

int drain_add(struct drain *drain, struct drain_ring *ring)
{
	if (merge_reserve(drain->merge, drain->ring_count + 1) < 0)
		return -ENOMEM;
	drain->ring_count++;

	ring->source.rank = drain->next_rank++;
	list_init(&ring->link);
	if (ring->is_sideband)
		list_append(&drain->sideband, &ring->link);
	return 0;
}

void drain_remove(struct drain *drain, struct drain_ring *ring)
{
	list_remove(&ring->link);
	drain->ring_count--;
}

uint64_t drain_waiting_ns(const struct drain *drain)
{
	return drain->waiting_ns;
}

static void watch(struct drain *drain, struct drain_ring *ring)
{
	if (list_empty(&ring->link))
		list_append(&drain->watched, &ring->link);
}

void drain_wake(struct drain *drain, struct drain_ring *ring)
{
	uint64_t now_ns = clock_mono_ns();
	bool was_asleep = list_empty(&ring->link);

	watch(drain, ring);
	if (now_ns > drain->delivered_ns + (drain_is_ticking(drain) ? 2 * TICK_MAX_NS : QUIET_NS))
		drain->tick_ns = TICK_MIN_NS;
	/* A ring that slept has a lone event, which need not wait for the others' batch. */
	pass_by(drain, now_ns + (was_asleep ? TICK_MIN_NS : drain->tick_ns));
}

void drain_hurry(struct drain *drain, struct drain_ring *ring)
{
	watch(drain, ring);
	queue_pass(drain,
		   ring->source.ring.size <= SMALL_RING_BYTES ? SMALL_RING_SLACK_NS : SLACK_NS);
}

void drain_retry(struct drain *drain)
{
	if (drain->waiting_ns != DRAIN_NEVER && !drain->in_pass)
		queue_pass(drain, SLACK_NS);
}

bool drain_is_ticking(const struct drain *drain)
{
	return drain->tick_ns > 2 * TICK_MIN_NS;
}

void stream_timer_init(struct stream_timer *timer, void (*fire)(struct stream_timer *timer))
{
	*timer = (struct stream_timer){ .fire = fire };
	list_init(&timer->link);
}

void stream_timer_set(struct stream_timer *timer, struct drain *drain, uint64_t at_ns)
{
	struct list *next = &drain->timers;

	stream_timer_cancel(timer);
	timer->at_ns = at_ns;
	while (next->prev != &drain->timers &&
	       CONTAINER_OF(next->prev, struct stream_timer, link)->at_ns > at_ns)
		next = next->prev;
	list_append(next, &timer->link);
	pass_by(drain, at_ns + SLACK_NS);
}
