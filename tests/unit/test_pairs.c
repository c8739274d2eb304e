/* Pairing, with times that the tests choose. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "aggregate/pairs.h"
#include "base/clock.h"
#include "format/bits.h"
#include "hits.h"

#define NO_PAIR UINT64_MAX
#define ID(number) ((struct record){ .id = (number) })

static struct setup setup;
static struct pairs *pairs;
static struct made_hit made;
static struct hit pair;

static int teardown(void **state)
{
	pairs_free(pairs);
	pairs = NULL;
	setup_clear(&setup);
	return 0;
}

static void use(const char *keys)
{
	teardown(NULL);
	setup_init(&setup, keys);
	assert_int_equal(pairs_new(setup.spec, &setup.sources, &pairs, NULL), 0);
}

static void start(uint64_t time_ns, struct record record)
{
	assert_int_equal(pairs_start(pairs, make_hit(&made, START, time_ns, record)), 0);
}

static uint64_t end_with(const struct hit *hit)
{
	int r = pairs_end(pairs, hit, &pair);

	assert_in_range(r, 0, 1);
	return r ? pair.end->time_ns - pair.sample->time_ns : NO_PAIR;
}

static uint64_t end(uint64_t time_ns, struct record record)
{
	return end_with(make_hit(&made, END, time_ns, record));
}

static void expect_counts(struct pair_counts expected)
{
	assert_memory_equal(pairs_counts(pairs), &expected, sizeof(expected));
}

static void test_an_end_closes_the_start_with_its_key_once(void **state)
{
	use("until=test:end\nmatch=id, name");
	start(10, (struct record){ .id = 1, .name = "a", .value = 111 });
	start(20, (struct record){ .id = 1, .name = "b", .value = 222 });
	assert_int_equal(end(30, (struct record){ .id = 2, .name = "a" }), NO_PAIR);
	assert_int_equal(end(40, (struct record){ .id = 1, .name = "a\0junk" }), 30);
	assert_int_equal(bits_load((const char *)pair.sample->raw + 16, 8), 111);
	assert_int_equal(end(50, (struct record){ .id = 1, .name = "a" }), NO_PAIR);
	expect_counts((struct pair_counts){ .open = 1 });
}

static void test_the_two_sides_may_have_different_names(void **state)
{
	use("until=test:end\nmatch=tid:ret");
	start(10, (struct record){ .tid = 5 });
	assert_int_equal(end(20, (struct record){ .tid = 5, .value = 6 }), NO_PAIR);
	assert_int_equal(end(30, (struct record){ .tid = 6, .value = 5 }), 20);
}

static void test_a_pair_keeps_its_own_copy_of_the_starts_context(void **state)
{
	struct hit *hit = make_hit(&made, START, 10, ID(1));
	struct blob *before = blob_new("before", 6);
	struct cgroups cgroups = { 0 };

	use("until=test:end\nmatch=id");
	cgroups_add(&cgroups, 1, "/before.service");
	made.context.task.comm = before;
	made.context.task.cmdline = (struct cmdline){ before, .is_cut = true };
	made.context.subject.cgroup = cgroups_find(&cgroups, 1);
	assert_int_equal(pairs_start(pairs, hit), 0);
	ref_drop(before);
	cgroups_clear(&cgroups);

	assert_int_equal(end(11, ID(1)), 1);
	assert_string_equal(pair.context->task.comm->data, "before");
	assert_string_equal(pair.context->subject.cgroup->unit, "before.service");
	assert_null(pair.context->task.cgroup);
	assert_string_equal(pair.context->task.cmdline.arguments->data, "before");
	assert_true(pair.context->task.cmdline.is_cut);
}

static void test_a_new_start_replaces_an_open_one(void **state)
{
	use("until=test:end\nmatch=id");
	start(10, ID(1));
	start(20, ID(1));
	assert_int_equal(end(25, ID(1)), 5);
	expect_counts((struct pair_counts){ .unmatched = 1 });
}

static void test_an_end_that_comes_too_soon_still_closes_its_start(void **state)
{
	use("until=test:end\nmatch=id\nmin_duration=1us");
	start(5000, ID(1));
	assert_int_equal(end(5999, ID(1)), NO_PAIR);
	assert_int_equal(end(6500, ID(1)), NO_PAIR);
	start(7000, ID(1));
	assert_int_equal(end(8000, (struct record){ .id = 1, .value = -2 }), 1000);
	expect_counts((struct pair_counts){ 0 });
}

static void test_a_start_expires_whether_or_not_the_timer_has_run(void **state)
{
	use("until=test:end\nmatch=id\ntimeout=1ms");
	for (int id = 1; id <= 4; id++)
		start(id, ID(id));
	assert_int_equal(pairs_expire(pairs, NS_PER_MS + 2), NS_PER_MS + 3);
	assert_int_equal(end(NS_PER_MS + 2, ID(2)), NS_PER_MS);
	assert_int_equal(end(NS_PER_MS + 4, ID(3)), NO_PAIR);
	expect_counts((struct pair_counts){ .open = 1, .expired = 2 });
	assert_int_equal(pairs_expire(pairs, NS_PER_S), 0);
	expect_counts((struct pair_counts){ .expired = 3 });
}

static void test_no_pair_spans_a_loss(void **state)
{
	use("until=test:end\nmatch=id");
	start(10, ID(1));
	pairs_distrust(pairs, 100);
	start(100, ID(2));
	start(101, ID(3));
	assert_int_equal(end(200, ID(1)), NO_PAIR);
	assert_int_equal(end(200, ID(2)), NO_PAIR);
	assert_int_equal(end(200, ID(3)), 99);
	expect_counts((struct pair_counts){ .unmatched = 2 });
}

static void test_late_samples_give_no_false_duration(void **state)
{
	use("until=test:end\nmatch=id");
	start(30, ID(1));
	start(10, ID(1));
	assert_int_equal(end(20, ID(1)), NO_PAIR);
	assert_int_equal(end(35, ID(1)), 5);

	assert_int_equal(end(50, ID(2)), NO_PAIR);
	assert_int_equal(end(38, ID(3)), NO_PAIR);
	start(40, ID(2));
	assert_int_equal(end(90, ID(2)), NO_PAIR);
	expect_counts((struct pair_counts){ .unmatched = 2 });
}

/* record_tid is the id in the first pid namespace, and sample_tid that in the daemon's. */
static struct hit *thread_hit(unsigned event, uint64_t time_ns, int record_tid, int sample_tid,
			      int cpu)
{
	struct hit *hit = make_hit(&made, event, time_ns, (struct record){ .tid = record_tid });

	made.sample.pid = made.sample.tid = sample_tid;
	made.sample.cpu = cpu;
	return hit;
}

/* A thread goes on only once its start is in the ring, so its end cannot have passed. */
static void test_a_late_start_still_meets_the_end_of_its_own_thread(void **state)
{
	use("until=test:end\nmatch=tid");
	assert_int_equal(end_with(thread_hit(END, 50, 6, 6, 1)), NO_PAIR);
	assert_int_equal(pairs_start(pairs, thread_hit(START, 40, 5, 5, 0)), 0);
	assert_int_equal(end_with(thread_hit(END, 90, 5, 5, 0)), 50);
	expect_counts((struct pair_counts){ 0 });
}

static void test_a_late_start_with_a_unique_key_still_meets_its_end(void **state)
{
	use("until=test:end\nmatch=id");
	((struct field *)event_format_field(source_list_format(&setup.sources, START), "id", NULL))
		->is_unique = true;
	assert_int_equal(end(50, ID(1)), NO_PAIR);
	start(40, ID(2));
	assert_int_equal(end(90, ID(2)), 50);
	expect_counts((struct pair_counts){ 0 });
}

static void test_threads_that_share_a_tid_are_told_apart(void **state)
{
	use("until=test:end\nmatch=tid");
	assert_true(pairs_stay_in_thread(pairs));
	pairs_start(pairs, thread_hit(START, 10, 0, 0, 0));
	pairs_start(pairs, thread_hit(START, 20, 0, 0, 1));
	pairs_start(pairs, thread_hit(START, 30, 77, 0, 0));
	pairs_start(pairs, thread_hit(START, 40, 88, 3, 0));
	assert_int_equal(end_with(thread_hit(END, 100, 0, 0, 0)), 90);
	assert_int_equal(end_with(thread_hit(END, 100, 0, 0, 1)), 80);
	assert_int_equal(end_with(thread_hit(END, 100, 77, 0, 1)), 70);
	assert_int_equal(end_with(thread_hit(END, 100, 88, -1, 1)), 60);
}

static void test_an_unknown_key_matches_nothing(void **state)
{
	use("until=test:end\nmatch=pid");
	pairs_start(pairs, thread_hit(START, 10, 77, 0, 0));
	assert_int_equal(end_with(thread_hit(END, 20, 88, 0, 0)), NO_PAIR);
	expect_counts((struct pair_counts){ .unmatched = 1 });
}

static void test_a_hit_whose_start_comes_first_ends_the_previous_pair(void **state)
{
	use("until=test:start\nmatch=id\npid=1");
	for (uint64_t i = 1; i <= 3; i++) {
		start(100 * i, ID(1));
		assert_int_equal(end(100 * i + 1, ID(1)), i == 1 ? NO_PAIR : 101);
	}
	expect_counts((struct pair_counts){ .open = 1 });
	start(400, ID(1));
	assert_int_equal(end(450, (struct record){ .id = 1, .value = 1 }), 50);
	expect_counts((struct pair_counts){ .unmatched = 1 });
}

static void test_past_the_limit_the_oldest_start_is_dropped(void **state)
{
	use("until=test:end\nmatch=id");
	for (int id = 1; id <= PAIRS_MAX + 2; id++)
		start(id, ID(id));
	expect_counts((struct pair_counts){ .open = 65536, .dropped = 2 });
	assert_int_equal(end(100000, ID(2)), NO_PAIR);
	assert_int_equal(end(100000, ID(3)), 99997);
}

static void test_large_starts_stay_within_the_memory_limit(void **state)
{
	static const char members[64 * KIB];

	use("until=test:end\nmatch=id");
	for (int id = 1; id <= 1100; id++) {
		struct hit *hit = make_hit(&made, START, id, ID(id));

		made.context.task.exe = blob_new(members, sizeof(members));
		pairs_start(pairs, hit);
		ref_drop(made.context.task.exe);
	}
	assert_in_range(pairs_counts(pairs)->open, 1000, PAIRS_MAX_BYTES / sizeof(members));
	assert_int_equal(pairs_counts(pairs)->open + pairs_counts(pairs)->dropped, 1100);
}

static void test_a_short_record_is_an_error_and_opens_nothing(void **state)
{
	struct hit *hit = make_hit(&made, START, 10, ID(1));

	use("until=test:end\nmatch=id");
	made.sample.raw_size = 12;
	assert_int_equal(pairs_start(pairs, hit), -EBADMSG);
	made.sample.event = END;
	assert_int_equal(pairs_end(pairs, hit, &pair), -EBADMSG);
	expect_counts((struct pair_counts){ 0 });
}

static void test_keys_that_cannot_work_are_refused_with_the_remedy(void **state)
{
	static const char *const cases[][2] = {
		{ "until=test:end\nmatch=id:name", "match: 'id:name' compares a number with text" },
		{ "until=test:end\nmatch=nmae", "did you mean 'name'" },
		{ "until=test:end\nmatch=ret", "write NAME:ret" },
		{ "until=test:end\nmatch=size", "'size' is neither a field of test:end" },
		{ "until=test:end\nmatch=id\nmin_duration=6m", "raise timeout" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		teardown(NULL);
		setup_init(&setup, cases[i][0]);
		assert_int_equal(pairs_new(setup.spec, &setup.sources, &pairs, &err), -EINVAL);
		assert_says(&err, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_end_closes_the_start_with_its_key_once),
		cmocka_unit_test(test_the_two_sides_may_have_different_names),
		cmocka_unit_test(test_a_pair_keeps_its_own_copy_of_the_starts_context),
		cmocka_unit_test(test_a_new_start_replaces_an_open_one),
		cmocka_unit_test(test_an_end_that_comes_too_soon_still_closes_its_start),
		cmocka_unit_test(test_a_start_expires_whether_or_not_the_timer_has_run),
		cmocka_unit_test(test_no_pair_spans_a_loss),
		cmocka_unit_test(test_late_samples_give_no_false_duration),
		cmocka_unit_test(test_a_late_start_still_meets_the_end_of_its_own_thread),
		cmocka_unit_test(test_a_late_start_with_a_unique_key_still_meets_its_end),
		cmocka_unit_test(test_threads_that_share_a_tid_are_told_apart),
		cmocka_unit_test(test_an_unknown_key_matches_nothing),
		cmocka_unit_test(test_a_hit_whose_start_comes_first_ends_the_previous_pair),
		cmocka_unit_test(test_past_the_limit_the_oldest_start_is_dropped),
		cmocka_unit_test(test_large_starts_stay_within_the_memory_limit),
		cmocka_unit_test(test_a_short_record_is_an_error_and_opens_nothing),
		cmocka_unit_test(test_keys_that_cannot_work_are_refused_with_the_remedy),
	};

	return cmocka_run_group_tests(tests, NULL, teardown);
}
