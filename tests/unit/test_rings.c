/* From a ring's bytes to samples and losses, in time order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/text.h"
#include "mock_evlist.h"

#define RAW_BYTES 20

struct rig {
	struct mock_evlist *mock;
	struct text heard;
	struct stream_timer timer;
};

static bool on_sample(void *userdata, const struct sample *sample)
{
	text_printf(&((struct rig *)userdata)->heard, "%ju@%d:%.*s ", (uintmax_t)sample->time_ns,
		    sample->cpu, (int)sample->raw_size, (const char *)sample->raw);
	return true;
}

static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	if (loss->count)
		text_printf(&((struct rig *)userdata)->heard, "%s=%ju ",
			    loss->cause == EVLIST_UNDECODABLE ? "bad" : "lost",
			    (uintmax_t)loss->count);
}

static void on_timer(struct stream_timer *timer)
{
	event_base_loopbreak(CONTAINER_OF(timer, struct rig, timer)->mock->base);
}

static int set_up(void **state)
{
	static const struct evlist_handler handler = { .sample = on_sample, .loss = on_loss };
	static struct rig rig;

	rig = (struct rig){ .mock = mock_evlist_new(SAMPLE_TYPE_PLAIN, &handler, &rig) };
	stream_timer_init(&rig.timer, on_timer);
	*state = &rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	mock_evlist_free(rig->mock);
	text_clear(&rig->heard);
	return 0;
}

struct record {
	struct perf_event_header header;
	uint64_t id, ids, time_ns, period;
	uint32_t raw_size;
	char raw[RAW_BYTES];
};

static struct record sample_at(uint64_t time_ns)
{
	return (struct record){ { PERF_RECORD_SAMPLE, 0, sizeof(struct record) },
				MOCK_ID,
				0,
				time_ns,
				1,
				RAW_BYTES,
				"" };
}

static void put(struct rig *rig, int buffer, struct record record)
{
	mock_evlist_write(rig->mock, buffer, &record, sizeof(record));
}

/* Runs the drain up to a stream time, and checks what was delivered on the way. */
static void expect(struct rig *rig, uint64_t until_ns, const char *wanted)
{
	text_reset(&rig->heard);
	text_puts(&rig->heard, "");
	EVLIST_EACH_BUFFER(buffer, &rig->mock->evlist)
		drain_wake(rig->mock->drain, &buffer->ring);
	stream_timer_set(&rig->timer, rig->mock->drain, until_ns);
	event_base_dispatch(rig->mock->base);
	assert_string_equal(rig->heard.data, wanted);
}

static void test_rings_are_merged_by_time_and_newer_samples_are_held(void **state)
{
	struct rig *rig = *state;

	put(rig, 0, sample_at(10));
	put(rig, 0, sample_at(30));
	put(rig, 1, sample_at(20));
	put(rig, 1, sample_at(40));
	expect(rig, 35, "10@0: 20@2: 30@0: ");
	assert_int_equal(rig->mock->controls[1].data_tail, sizeof(struct record));
	expect(rig, 50, "40@2: ");
}

static void test_sample_that_an_interrupt_overtook_is_sorted_back(void **state)
{
	struct rig *rig = *state;

	put(rig, 0, sample_at(12));
	put(rig, 0, sample_at(13));
	put(rig, 0, sample_at(11));
	expect(rig, 11, "11@0: ");
	assert_int_equal(rig->mock->controls[0].data_tail, 0);
	expect(rig, 20, "12@0: 13@0: ");
}

static void test_sample_that_comes_too_late_is_still_delivered(void **state)
{
	struct rig *rig = *state;

	put(rig, 0, sample_at(30));
	expect(rig, 35, "30@0: ");
	put(rig, 1, sample_at(20));
	expect(rig, 40, "20@2: ");
}

static void test_record_reads_the_same_wherever_it_wraps(void **state)
{
	struct rig *rig = *state;
	struct record record = sample_at(10);

	memcpy(record.raw, "abcdefghijklmnopqrst", RAW_BYTES);
	for (size_t before_end = 0; before_end <= sizeof(record) + 8; before_end += 8) {
		memset(rig->mock->buffers[0].ring.source.ring.data, MOCK_FILLER, MOCK_RING_BYTES);
		mock_evlist_seek(rig->mock, 0, MOCK_RING_BYTES - before_end);
		put(rig, 0, record);
		expect(rig, 20, "10@0:abcdefghijklmnopqrst ");
	}
}

static void test_lost_record_counts_whichever_event_it_names(void **state)
{
	struct rig *rig = *state;
	struct {
		struct perf_event_header header;
		uint64_t id, lost, ids, time_ns, trailer_id;
	} lost = { { PERF_RECORD_LOST, 0, sizeof(lost) }, 999, 7, 0, 31, 999 };

	put(rig, 0, sample_at(10));
	mock_evlist_write(rig->mock, 0, &lost, sizeof(lost));
	put(rig, 0, sample_at(30));
	put(rig, 1, sample_at(20));
	expect(rig, 40, "10@0: lost=7 20@2: 30@0: ");
}

static void test_impossible_size_is_one_error_and_the_ring_goes_on(void **state)
{
	static const uint16_t sizes[] = { 0, 8, sizeof(struct record) - 4, 2 * MOCK_RING_BYTES };
	struct rig *rig = *state;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct record bad = sample_at(10);

		bad.header.size = sizes[i];
		put(rig, 0, bad);
		expect(rig, 20, "bad=1 ");
		assert_int_equal(rig->mock->controls[0].data_tail,
				 rig->mock->controls[0].data_head);
		assert_true(list_empty(&rig->mock->buffers[0].ring.link));
		put(rig, 0, sample_at(15));
		expect(rig, 20, "15@0: ");
	}
}

static void test_sample_of_an_unknown_event_or_longer_than_its_record_is_counted(void **state)
{
	struct rig *rig = *state;
	struct record unknown_id = sample_at(10), overlong = sample_at(11);

	unknown_id.id++;
	overlong.raw_size = RAW_BYTES + 1;
	put(rig, 0, unknown_id);
	put(rig, 0, overlong);
	put(rig, 0, sample_at(12));
	expect(rig, 20, "bad=1 bad=1 12@0: ");
}

static void on_wakeup(int fd, short what, void *userdata)
{
	struct rig *rig = userdata;

	drain_wake(rig->mock->drain, &rig->mock->buffers[0].ring);
}

static void on_other(int fd, short what, void *userdata)
{
}

static void
test_pass_waits_for_a_wakeup_event_behind_more_descriptors_than_one_poll_takes(void **state)
{
	struct rig *rig = *state;
	int fds[200];

	put(rig, 0, sample_at(10));
	put(rig, 1, sample_at(20));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		fds[i] = eventfd(1, 0);
		event_base_once(rig->mock->base, fds[i], EV_READ,
				i + 1 < ARRAY_SIZE(fds) ? on_other : on_wakeup, rig, NULL);
	}
	drain_hurry(rig->mock->drain, &rig->mock->buffers[1].ring);
	stream_timer_set(&rig->timer, rig->mock->drain, 30);
	event_base_dispatch(rig->mock->base);
	assert_string_equal(rig->heard.data, "10@0: 20@2: ");
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static void test_ring_size_is_a_power_of_two_pages(void **state)
{
	assert_int_equal(ring_data_size(8193, 4 * KIB), 16 * KIB);
	assert_int_equal(ring_data_size(8193, 16 * KIB), 16 * KIB);
	assert_int_equal(ring_data_size(8193, 64 * KIB), 64 * KIB);
	assert_int_equal(ring_data_size(8192, 4 * KIB), 8 * KIB);
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RIG(test_rings_are_merged_by_time_and_newer_samples_are_held),
		WITH_RIG(test_sample_that_an_interrupt_overtook_is_sorted_back),
		WITH_RIG(test_sample_that_comes_too_late_is_still_delivered),
		WITH_RIG(test_record_reads_the_same_wherever_it_wraps),
		WITH_RIG(test_lost_record_counts_whichever_event_it_names),
		WITH_RIG(test_impossible_size_is_one_error_and_the_ring_goes_on),
		WITH_RIG(test_sample_of_an_unknown_event_or_longer_than_its_record_is_counted),
		WITH_RIG(
			test_pass_waits_for_a_wakeup_event_behind_more_descriptors_than_one_poll_takes),
		cmocka_unit_test(test_ring_size_is_a_power_of_two_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
