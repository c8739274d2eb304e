/* Several evlists in one drain: who waits for whom. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/text.h"
#include "mock_evlist.h"

enum {
	A,
	B,
	SIDEBAND,
	EVLISTS,
};

struct member {
	char name;
	struct mock_evlist *mock;
	uint64_t puts_off_ns; /* the stamp of a sample that it does not take yet, or 0 */
	struct stream_timer timer;
};

static struct {
	struct event_base *base;
	struct drain *drain;
	struct member members[EVLISTS];
	struct stream_timer end;
	struct text heard;
	uint64_t oldest_ns;
} rig;

static bool on_sample(void *userdata, const struct sample *sample)
{
	struct member *member = userdata;

	if (sample->time_ns == member->puts_off_ns && evlist_may_wait(&member->mock->evlist))
		return false;
	text_printf(&rig.heard, "%c%ju ", member->name, (uintmax_t)sample->time_ns);
	return true;
}

static void on_timer(struct stream_timer *timer)
{
	text_printf(&rig.heard, "timer-%c ", CONTAINER_OF(timer, struct member, timer)->name);
}

static void on_end(struct stream_timer *timer)
{
	event_base_loopbreak(rig.base);
}

static void on_passed(void *userdata, uint64_t oldest_ns)
{
	rig.oldest_ns = oldest_ns;
}

static int set_up(void **state)
{
	static const struct evlist_handler handler = { .sample = on_sample };

	rig.base = event_base_new();
	if (drain_new(rig.base, &(struct drain_hooks){ mock_flush, on_passed, NULL }, &rig.drain,
		      NULL) < 0)
		return -1;
	for (int i = 0; i < EVLISTS; i++) {
		struct member *member = &rig.members[i];

		*member = (struct member){ .name = "abs"[i] };
		member->mock = mock_evlist_new_in(rig.drain, SAMPLE_TYPE_BASE, i == SIDEBAND,
						  &handler, member);
		member->mock->evlist.running = true;
		stream_timer_init(&member->timer, on_timer);
	}
	stream_timer_init(&rig.end, on_end);
	return 0;
}

static int tear_down(void **state)
{
	for (int i = 0; i < EVLISTS; i++)
		mock_evlist_free(rig.members[i].mock);
	drain_free(rig.drain);
	event_base_free(rig.base);
	text_clear(&rig.heard);
	return 0;
}

struct record {
	struct perf_event_header header;
	uint64_t id, ids, time_ns;
};

static void put(int evlist, int buffer, uint64_t time_ns)
{
	struct mock_evlist *mock = rig.members[evlist].mock;
	struct record record = { { PERF_RECORD_SAMPLE, 0, sizeof(record) }, MOCK_ID, 0, time_ns };

	mock_evlist_write(mock, buffer, &record, sizeof(record));
	drain_wake(rig.drain, &mock->buffers[buffer].ring);
}

static void set_timer(int evlist, uint64_t at_ns)
{
	evlist_set_timer(&rig.members[evlist].mock->evlist, &rig.members[evlist].timer, at_ns);
}

/* Runs the drain up to a stream time, and checks what happened on the way. */
static void expect(uint64_t until_ns, const char *wanted)
{
	text_clear(&rig.heard);
	stream_timer_set(&rig.end, rig.drain, until_ns);
	event_base_dispatch(rig.base);
	assert_string_equal(rig.heard.data ?: "", wanted);
}

static void
test_sample_that_is_put_off_holds_back_its_evlist_on_every_cpu_and_no_other(void **state)
{
	put(A, 0, 10);
	put(A, 0, 20);
	put(B, 0, 25);
	put(A, 1, 30);
	put(B, 1, 35);
	put(A, 0, 40);
	rig.members[A].puts_off_ns = 20;
	expect(50, "a10 b25 b35 ");
	put(B, 0, 55);
	expect(60, "b55 ");
	rig.members[A].puts_off_ns = 0;
	expect(70, "a20 a30 a40 ");
}

static void test_sample_that_is_put_off_keeps_its_room_in_the_ring(void **state)
{
	put(A, 0, 10);
	put(A, 0, 20);
	rig.members[A].puts_off_ns = 20;
	expect(50, "a10 ");
	assert_int_equal(rig.members[A].mock->controls[0].data_tail, sizeof(struct record));
}

static void test_timer_waits_for_its_own_evlist_and_for_no_other(void **state)
{
	put(A, 0, 10);
	put(B, 0, 25);
	put(A, 0, 28);
	put(B, 0, 35);
	set_timer(A, 20);
	set_timer(B, 30);
	rig.members[A].puts_off_ns = 10;
	expect(50, "b25 timer-b b35 ");
	rig.members[A].puts_off_ns = 0;
	expect(60, "a10 timer-a a28 ");
}

static void test_timer_before_the_sample_that_is_put_off_does_not_wait(void **state)
{
	put(A, 0, 30);
	rig.members[A].puts_off_ns = 30;
	expect(50, "");
	set_timer(A, 20);
	expect(60, "timer-a ");
}

static void test_history_is_kept_from_the_oldest_sample_that_is_put_off(void **state)
{
	put(A, 0, 10);
	put(B, 0, 20);
	rig.members[A].puts_off_ns = 10;
	rig.members[B].puts_off_ns = 20;
	expect(50, "");
	assert_int_equal(rig.oldest_ns, 10);
	rig.members[A].puts_off_ns = 0;
	expect(60, "a10 ");
	assert_int_equal(rig.oldest_ns, 20);
	rig.members[B].puts_off_ns = 0;
	expect(70, "b20 ");
	assert_int_equal(rig.oldest_ns, 70);
}

static void test_evlist_stops_waiting_when_a_ring_of_its_own_is_half_full(void **state)
{
	size_t half = MOCK_RING_BYTES / 2 / sizeof(struct record);

	put(A, 0, 10);
	rig.members[A].puts_off_ns = 10;
	for (size_t i = 0; i <= half; i++)
		put(B, 0, 1000 + i);
	expect(50, "");
	for (size_t i = 0; i <= half; i++)
		put(A, 1, 1000 + i);
	expect(60, "a10 ");
}

static void test_side_band_records_come_before_older_samples_and_wait_for_none(void **state)
{
	put(A, 0, 10);
	put(B, 0, 15);
	put(SIDEBAND, 1, 20);
	put(SIDEBAND, 0, 90);
	rig.members[A].puts_off_ns = 10;
	expect(50, "s20 s90 b15 ");
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RIG(
			test_sample_that_is_put_off_holds_back_its_evlist_on_every_cpu_and_no_other),
		WITH_RIG(test_sample_that_is_put_off_keeps_its_room_in_the_ring),
		WITH_RIG(test_timer_waits_for_its_own_evlist_and_for_no_other),
		WITH_RIG(test_timer_before_the_sample_that_is_put_off_does_not_wait),
		WITH_RIG(test_history_is_kept_from_the_oldest_sample_that_is_put_off),
		WITH_RIG(test_evlist_stops_waiting_when_a_ring_of_its_own_is_half_full),
		WITH_RIG(test_side_band_records_come_before_older_samples_and_wait_for_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
