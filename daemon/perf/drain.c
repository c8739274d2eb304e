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
#define RETRY_NS NS_PER_MS
#define WAIT_MAX_NS (250 * NS_PER_MS)

/* A batch's output stays in the cache until it is written; a pass gives way to requests. */
#define BATCH_RECORDS 1024
#define PASS_BATCHES 8

#define POLL_FIRST_SIZE 32
#define POLLS_MAX 8

struct pump {
	struct event_base *base;
	struct merge *merge;
	void (*flush)(void *userdata);
	void *userdata;

	struct list watched, alarms;
	size_t ring_count;
	uint64_t next_rank;

	int timer_fd;
	struct event *timer, *pass;
	uint64_t timer_ns;
	bool in_pass, held;
	bool is_continuing;     /* the next pass follows the last at once */
	unsigned polls;         /* since the pass was queued */
	uint64_t pass_limit_ns; /* of the pass that is queued or running */
	uint64_t wait_after_ns; /* later records may be put off */
	size_t records;         /* that the last pass delivered */
	uint64_t tick_ns, delivered_ns;
};

static void set_timer(struct pump *pump, uint64_t at_ns)
{
	struct itimerspec when = { 0 };

	if (at_ns != PUMP_NEVER)
		when.it_value = (struct timespec){ at_ns / NS_PER_S, at_ns % NS_PER_S };
	timerfd_settime(pump->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
	pump->timer_ns = at_ns;
}

static void pass_by(struct pump *pump, uint64_t at_ns)
{
	if (at_ns < pump->timer_ns && !pump->in_pass)
		set_timer(pump, at_ns);
}

static void poll_first(struct pump *pump)
{
	event_base_get_max_events(pump->base, EVENT_BASE_COUNT_ACTIVE, true);
	pump->polls++;
	loop_timer_soon(pump->pass);
}

/*
 * The pass runs in the loop's next turn. The poll in between then reports the bell of every ring
 * that has a record older than the limit, however long this thread was kept waiting.
 */
static void queue_pass(struct pump *pump, uint64_t slack_ns)
{
	if (evtimer_pending(pump->pass, NULL))
		return;
	pump->pass_limit_ns = MAX(pump->pass_limit_ns, clock_mono_ns() - slack_ns);
	pump->polls = 0;
	poll_first(pump);
}

/* libevent takes POLL_FIRST_SIZE descriptors from a poll, and more only after a poll that was full.
 */
static bool may_have_missed_bells(struct pump *pump)
{
	return event_base_get_max_events(pump->base, EVENT_BASE_COUNT_ACTIVE, false) >=
		       POLL_FIRST_SIZE &&
	       pump->polls < POLLS_MAX;
}

static void begin_rings(struct pump *pump)
{
	pump->wait_after_ns = pump->pass_limit_ns - MIN(pump->pass_limit_ns, WAIT_MAX_NS);
	merge_reset(pump->merge);
	LIST_EACH(struct pump_ring, ring, &pump->watched, link) {
		struct merge_source *source = &ring->source;

		if (!ring->begin(ring))
			continue;
		merge_add(pump->merge, source);
		if (source->head - ring_tail(&source->ring) > source->ring.size / 2)
			pump->wait_after_ns = PUMP_NEVER;
	}
}

static enum pump_need end_rings(struct pump *pump, uint64_t limit_ns)
{
	enum pump_need most = PUMP_ASLEEP;

	LIST_EACH(struct pump_ring, ring, &pump->watched, link) {
		enum pump_need need = ring->end(ring, limit_ns);

		if (need == PUMP_ASLEEP)
			list_remove(&ring->link);
		most = MAX(most, need);
	}
	return most;
}

static uint64_t next_alarm_ns(const struct pump *pump)
{
	const struct alarm *alarm = LIST_HEAD_OF(&pump->alarms, struct alarm, link);

	return alarm ? alarm->at_ns : PUMP_NEVER;
}

static enum merge_result deliver(struct pump *pump, uint64_t *limit_ns)
{
	enum merge_result result = MERGE_MORE;

	for (int batch = 0; batch < PASS_BATCHES && result == MERGE_MORE; batch++) {
		size_t budget = BATCH_RECORDS;

		*limit_ns = MIN(pump->pass_limit_ns, next_alarm_ns(pump));
		result = merge_deliver(pump->merge, *limit_ns, &budget);
		pump->records += BATCH_RECORDS - budget;
		if (budget < BATCH_RECORDS) {
			pump->delivered_ns = pump->pass_limit_ns + SLACK_NS;
			pump->flush(pump->userdata);
		}
	}
	return result;
}

static bool fire_alarms(struct pump *pump, uint64_t limit_ns)
{
	bool fired = false;

	for (; next_alarm_ns(pump) <= limit_ns; fired = true) {
		struct alarm *alarm = CONTAINER_OF(pump->alarms.next, struct alarm, link);

		alarm_cancel(alarm);
		alarm->fire(alarm);
	}
	return fired;
}

static uint64_t next_pass_ns(struct pump *pump, enum pump_need need)
{
	uint64_t now_ns = clock_mono_ns(), alarm_ns = next_alarm_ns(pump);

	if (pump->held)
		return now_ns + RETRY_NS;
	if (alarm_ns != PUMP_NEVER)
		alarm_ns += SLACK_NS;
	if (need == PUMP_BUSY)
		return MIN(alarm_ns, now_ns + pump->tick_ns);
	return need == PUMP_POLL ? MIN(alarm_ns, now_ns + POLL_NS) : alarm_ns;
}

static void on_pass(int fd, short what, void *userdata)
{
	struct pump *pump = userdata;
	uint64_t limit_ns;

	if (may_have_missed_bells(pump)) {
		poll_first(pump);
		return;
	}
	pump->in_pass = true;
	pump->records = 0;
	begin_rings(pump);
	enum merge_result result = deliver(pump, &limit_ns);

	if (pump->records)
		pump->tick_ns =
			MIN(2 * pump->tick_ns,
			    pump->records < TRICKLE_RECORDS ? TICK_TRICKLE_NS : TICK_MAX_NS);
	else if (!pump->is_continuing)
		pump->tick_ns = TICK_MIN_NS;

	enum pump_need need = end_rings(pump, limit_ns);

	pump->held = result == MERGE_HELD;
	/* After alarms, the next pass goes beyond them, and sees the rings that they woke. */
	pump->is_continuing =
		result == MERGE_MORE || (result == MERGE_DONE && fire_alarms(pump, limit_ns));
	pump->flush(pump->userdata);
	pump->in_pass = false;

	if (pump->is_continuing)
		queue_pass(pump, SLACK_NS);
	else
		set_timer(pump, next_pass_ns(pump, need));
}

/* The timer is edge-triggered and set afresh after each pass, so it never has to be read. */
static void on_timer(int fd, short what, void *userdata)
{
	queue_pass(userdata, SLACK_NS);
}

int pump_new(struct event_base *base, void (*flush)(void *userdata), void *userdata,
	     struct pump **ret, struct error *err)
{
	CLEANUP(close_fd) int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (fd < 0)
		return error_set(err, errno, "cannot create a timer: %m");

	struct pump *pump = malloc(sizeof(*pump));
	if (!pump)
		return error_no_memory(err);
	*pump = (struct pump){
		.base = base,
		.merge = merge_new(),
		.flush = flush,
		.userdata = userdata,
		.timer = event_new(base, fd, EV_READ | EV_PERSIST | EV_ET, on_timer, pump),
		.pass = evtimer_new(base, on_pass, pump),
		.timer_ns = PUMP_NEVER,
		.tick_ns = TICK_MIN_NS,
	};
	pump->timer_fd = take_fd(&fd);
	list_init(&pump->watched);
	list_init(&pump->alarms);
	if (!pump->merge || !pump->timer || !pump->pass || event_add(pump->timer, NULL) < 0) {
		pump_free(pump);
		return error_no_memory(err);
	}
	*ret = pump;
	return 0;
}

void pump_free(struct pump *pump)
{
	if (!pump)
		return;
	loop_event_free(pump->timer);
	loop_event_free(pump->pass);
	close_fd(&pump->timer_fd);
	merge_free(pump->merge);
	free(pump);
}

struct event_base *pump_base(const struct pump *pump)
{
	return pump->base;
}

int pump_add(struct pump *pump, struct pump_ring *ring)
{
	if (merge_reserve(pump->merge, pump->ring_count + 1) < 0)
		return -ENOMEM;
	pump->ring_count++;
	ring->wait_after_ns = &pump->wait_after_ns;
	ring->source.rank = pump->next_rank++;
	list_init(&ring->link);
	return 0;
}

void pump_remove(struct pump *pump, struct pump_ring *ring)
{
	list_remove(&ring->link);
	pump->ring_count--;
}

struct list *pump_watched(struct pump *pump)
{
	return &pump->watched;
}

static void watch(struct pump *pump, struct pump_ring *ring)
{
	if (list_empty(&ring->link))
		list_append(&pump->watched, &ring->link);
}

void pump_wake(struct pump *pump, struct pump_ring *ring)
{
	uint64_t now_ns = clock_mono_ns();
	bool was_asleep = list_empty(&ring->link);

	watch(pump, ring);
	if (now_ns > pump->delivered_ns + (pump_is_ticking(pump) ? 2 * TICK_MAX_NS : QUIET_NS))
		pump->tick_ns = TICK_MIN_NS;
	/* A ring that slept has a lone event, which need not wait for the others' batch. */
	pass_by(pump, now_ns + (was_asleep ? TICK_MIN_NS : pump->tick_ns));
}

void pump_hurry(struct pump *pump, struct pump_ring *ring)
{
	watch(pump, ring);
	queue_pass(pump,
		   ring->source.ring.size <= SMALL_RING_BYTES ? SMALL_RING_SLACK_NS : SLACK_NS);
}

void pump_retry(struct pump *pump)
{
	if (pump->held && !pump->in_pass)
		queue_pass(pump, SLACK_NS);
}

bool pump_is_ticking(const struct pump *pump)
{
	return pump->tick_ns > 2 * TICK_MIN_NS;
}

void alarm_init(struct alarm *alarm, void (*fire)(struct alarm *alarm))
{
	list_init(&alarm->link);
	alarm->fire = fire;
}

void alarm_set(struct alarm *alarm, struct pump *pump, uint64_t at_ns)
{
	struct list *next = &pump->alarms;

	alarm_cancel(alarm);
	alarm->at_ns = at_ns;
	while (next->prev != &pump->alarms &&
	       CONTAINER_OF(next->prev, struct alarm, link)->at_ns > at_ns)
		next = next->prev;
	list_append(next, &alarm->link);
	pass_by(pump, at_ns + SLACK_NS);
}
