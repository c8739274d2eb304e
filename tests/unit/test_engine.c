/* Subscriptions on the mock kernel: from a config and scripted hits to records, through reloads. */
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "rig.h"

#define STARTS "[subscription a]\nevent = test:start\n"
#define ENDS "[subscription b]\nevent = test:end\n"
#define PAIRS STARTS "until = test:end\nmatch = tid\n"
#define EXECS(name) "[subscription " name "]\nevent = sched_process_exec\n"
#define LEDGER "/seq /fields/n /reason /count"

static void fire(enum mock_tracepoint tracepoint, int64_t n, uint64_t time_ns)
{
	mock_kernel_fire((struct mock_hit){ tracepoint, PID_A, n, .time_ns = time_ns });
}

static void fire_many(int count, uint64_t time_ns)
{
	for (int n = 0; n < count; n++)
		fire(MOCK_START, n, time_ns ? time_ns + n : 0);
}

static int64_t number_at(struct json_object *records, size_t index, const char *pointer)
{
	return record_number(json_object_array_get_idx(records, index), pointer);
}

static void test_hits_of_all_cpus_and_subscriptions_come_in_order_and_numbered(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS ENDS);
	for (int n = 0; n < 5; n++)
		mock_kernel_fire((struct mock_hit){ n == 2 ? MOCK_END : MOCK_START, PID_A, n,
						    .cpu = n % 2 });
	rig_expect(rig, "/sub /seq /fields/n /late", "a 0 0; a 1 1; b 0 2; a 2 3; a 3 4");
}

static void test_hit_that_comes_after_a_newer_one_was_published_is_late(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS ENDS);

	uint64_t before_ns = clock_mono_ns();

	fire(MOCK_END, 0, before_ns + 1);
	rig_expect(rig, "/sub /late", "b");
	fire(MOCK_START, 0, before_ns);
	rig_expect(rig, "/sub /late", "a true");
}

static void test_full_ring_is_counted_once_and_costs_no_other_subscription(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "buffer = 4K\n" ENDS);
	fire_many(100, 0);

	struct json_object *records = rig_run(rig);
	size_t delivered = json_object_array_length(records) - 1;

	assert_in_range(delivered, 1, 99);
	assert_int_equal(number_at(records, delivered, "/count"), 100 - delivered);
	assert_int_equal(engine_find(rig->engine, "a")->channel->lost[LOSS_RING_FULL],
			 100 - delivered);

	/* The kernel's own LOST record comes only now. */
	fire(MOCK_START, 7, 0);
	fire(MOCK_END, 8, 0);
	rig_expect(rig, LEDGER, "100 7; 0 8");
}

static void test_max_rate_admits_so_many_in_each_second_and_counts_the_rest(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "max_rate = 2");

	uint64_t first_ns = clock_mono_ns() - 3 * NS_PER_S / 2;

	fire_many(5, first_ns);
	fire(MOCK_START, 9, first_ns + NS_PER_S);
	rig_expect(rig, LEDGER, "0 0; 1 1; 2 rate_limit 3; 5 9");
}

static void test_hits_past_max_rate_are_left_to_the_kernel_to_count(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "max_rate = 1");
	fire_many(2, 0);
	rig_expect(rig, LEDGER, "0 0; 1 rate_limit 1");
	fire_many(50, 0);
	assert_int_equal(mock_kernel_paused_records(), 50);
	rig_load(rig, "");
	rig_expect(rig, LEDGER, "2 rate_limit 50");
}

static void test_new_max_rate_opens_nothing_and_grants_no_fresh_second(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "max_rate = 2");

	uint64_t opens = mock_kernel_opens();

	fire_many(2, 0);
	rig_load(rig, STARTS "max_rate = 3");
	fire_many(3, 0);
	rig_expect(rig, LEDGER, "0 0; 1 1; 2 0; 3 rate_limit 2");
	assert_int_equal(mock_kernel_opens(), opens);
}

static void test_pair_joins_a_start_and_its_end_across_cpus(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, PAIRS);

	uint64_t now_ns = clock_mono_ns() - 1000;

	fire(MOCK_START, 1, now_ns);
	mock_kernel_fire((struct mock_hit){ MOCK_END, PID_B, 2, .time_ns = now_ns + 100 });
	mock_kernel_fire((struct mock_hit){ MOCK_END, PID_A, 3, 1, .time_ns = now_ns + 250 });
	rig_expect(rig, "/fields/n /end/fields/n /duration_ns", "1 3 250");
}

static void test_start_expires_without_any_further_hit(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, PAIRS "timeout = 1s");
	fire(MOCK_START, 1, clock_mono_ns() - 2 * NS_PER_S);
	rig_expect(rig, "/type", "");

	const struct pair_counts *counts = pairs_counts(engine_find(rig->engine, "a")->pairs);

	assert_int_equal(counts->expired, 1);
	assert_int_equal(counts->open, 0);
}

static void test_start_before_a_loss_is_not_joined_to_an_end_after_it(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, PAIRS "buffer = 4K");
	fire(MOCK_START, 1, 0);
	for (int n = 0; n < 100; n++)
		mock_kernel_fire((struct mock_hit){ MOCK_END, .pid = PID_B });
	rig_expect(rig, "/reason", "ring_full");
	fire(MOCK_END, 2, 0);
	fire(MOCK_START, 3, 0);
	fire(MOCK_END, 4, 0);
	rig_expect(rig, "/fields/n /end/fields/n", "3 4");
}

static void test_hit_counts_in_the_interval_of_its_stamp_however_late_it_is_read(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "interval = 10ms\nsum = n");
	rig_run(rig);

	uint64_t start_ns = engine_find(rig->engine, "a")->interval_start_ns;

	fire_many(3, start_ns + 9 * NS_PER_MS);
	fire_many(2, start_ns + 21 * NS_PER_MS);
	usleep(30000);

	struct json_object *records = rig_run(rig);

	assert_true(json_object_array_length(records) >= 3);
	assert_int_equal(number_at(records, 0, "/count"), 3);
	assert_int_equal(number_at(records, 1, "/count"), 0);
	assert_int_equal(number_at(records, 2, "/count"), 2);
}

static void test_removal_publishes_the_part_of_an_interval_that_has_passed(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "interval = 1h");
	assert_int_equal(evlist_ring_bytes(engine_find(rig->engine, "a")->evlist), 0);
	fire_many(42, 0);
	rig_load(rig, "");
	rig_expect(rig, "/type /count", "summary 42");
}

static atomic_int next_number;

static void fire_at_each_switch(enum mock_tracepoint tracepoint, bool enabled)
{
	for (int i = 0; i < 4; i++)
		mock_kernel_fire((struct mock_hit){ MOCK_START, PID_A, next_number++, .cpu = 0 });
}

static void test_hit_that_both_evlists_record_in_a_reload_comes_once(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS);
	next_number = 2;
	fire_many(2, 0);
	mock_kernel_on_switch(fire_at_each_switch);
	rig_load(rig, STARTS "buffer = 64K");
	fire(MOCK_START, next_number, 0);
	rig_expect(rig, "/fields/n /reason", "0; 1; 2; 3; 4; 5; 6; 7; 8; 9; 10");
}

static void flood_the_overlap(enum mock_tracepoint tracepoint, bool enabled)
{
	fire_many(enabled ? 20000 : 0, 0);
}

static void test_loss_during_the_overlap_gives_a_gap(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "buffer = 4K");
	mock_kernel_on_switch(flood_the_overlap);
	rig_load(rig, STARTS "buffer = 8K");
	rig_run(rig);
	assert_string_equal(engine_find(rig->engine, "a")->channel->last_gap.reason ?: "none",
			    "reattached");
}

static void test_reload_that_cannot_overlap_gives_a_gap(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, PAIRS);
	rig_load(rig, PAIRS "buffer = 64K");
	rig_expect(rig, "/type /reason", "gap reattached");
}

static void test_reload_with_one_mistake_changes_nothing(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS);
	assert_int_equal(
		rig_try_load(rig, STARTS "fields = n\nstack = user\n" ENDS "filter = m > 1"),
		ENGINE_REFUSED);
	fire(MOCK_START, 1, 0);
	fire(MOCK_END, 2, 0);
	rig_expect(rig, "/sub /fields/n /stack", "a 1");
}

/* What a reload to this config would do with the evlist of the running subscription `a`. */
static const char *plan_for(struct rig *rig, const char *text)
{
	struct subscription *from = engine_find(rig->engine, "a"), *to;
	struct config *config = config_new();
	struct error err;

	config_parse(config, "test.conf", text, strlen(text));
	assert_int_equal(config->error_count, 0);
	if (subscription_new(TAKE(config->entries[0].spec), from->tracer, from,
			     &rig->engine->runtime, &to, &err) < 0)
		fail_msg("%s", err.message);

	const char *plan = subscription_fits_evlist(to, from)   ? "keep"
			   : subscription_may_overlap(to, from) ? "overlap"
								: "reopen";

	subscription_free(to);
	config_free(config);
	return plan;
}

static void test_reload_keeps_the_evlist_unless_a_key_reaches_the_kernel(void **state)
{
	static const char *const cases[][2] = {
		{ "keep", STARTS "max_rate = 5\nbacklog = 1M\nfields = n\nreaders = 1" },
		{ "keep", STARTS "context = process, cmdline\nredact = x\nsubject = n" },
		{ "keep", STARTS "interval = 1s\nby = n" },
		{ "keep", STARTS "cpus = 0-1" },
		{ "keep", "[subscription a]\nevent = test:st*" },
		{ "overlap", STARTS "filter = n > 1" },
		{ "overlap", STARTS "event = test:end" },
		{ "overlap", STARTS "buffer = 64K" },
		{ "overlap", STARTS "cpus = 1" },
		{ "overlap", STARTS "context = cgroup" },
		{ "overlap", STARTS "stack = user" },
#if defined(HAVE_DW) && defined(HAVE_ELF)
		{ "overlap", STARTS "stack = user\nunwind = dwarf" },
#endif
		{ "reopen", STARTS "sample_every = 10" },
		{ "reopen", STARTS "interval = 1s" },
		{ "reopen", STARTS "pid = 1" },
		{ "reopen", PAIRS },
		{ "reopen", "[subscription a]\nevent = cpu-clock\nfrequency = 99" },
	};
	struct rig *rig = *state;

	rig_load(rig, STARTS);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (strcmp(plan_for(rig, cases[i][1]), cases[i][0]) != 0)
			fail_msg("expected '%s' for:\n%s", cases[i][0], cases[i][1]);
}

static void expect_sideband(struct rig *rig, const char *config, const char *wanted)
{
	CLEANUP(text_clear) struct text got = { 0 };

	rig_load(rig, config);
	mock_kernel_list_sideband(&got);
	assert_string_equal(got.data, wanted);
}

static void test_side_band_events_run_only_while_a_key_needs_them(void **state)
{
	struct rig *rig = *state;

	expect_sideband(rig, STARTS "interval = 1s", "");
	expect_sideband(rig, STARTS, "tasks");
	expect_sideband(rig, STARTS "stack = user", "mmaps-with-build-ids namespaces tasks");
	expect_sideband(rig, STARTS "context = cmdline", "copy-16K tasks");
	expect_sideband(rig, STARTS "context = process", "copy-4K mmaps namespaces setuid tasks");
	expect_sideband(rig, STARTS "context = process\nenabled = no", "tasks");
	expect_sideband(rig, EXECS("a") "context = process", "copy-4K mmaps namespaces tasks");
	expect_sideband(rig, "", "");
}

static void test_subscriptions_of_one_scope_share_one_copy_of_the_stack(void **state)
{
	expect_sideband(*state,
			STARTS "context = process\n" ENDS
			       "stack = user\n" EXECS("c") "context = cmdline",
			"copy-16K mmaps-with-build-ids namespaces setuid tasks");
}

static void test_stack_is_copied_only_at_execs_that_some_filter_passes(void **state)
{
#define FILTERED(name, n) EXECS(name) "context = cmdline\nfilter = n == " #n "\n"
	struct rig *rig = *state;

	expect_sideband(rig, FILTERED("c", 1), "copy-16K[n == 1] tasks");
	expect_sideband(rig, FILTERED("c", 1) FILTERED("d", 2),
			"copy-16K[(n == 1) || (n == 2)] tasks");
	expect_sideband(rig, FILTERED("c", 1) STARTS "context = cmdline", "copy-16K tasks");
}

static void test_scope_gets_no_copy_of_its_own_while_a_wider_one_covers_it(void **state)
{
	struct rig *rig = *state;
	char narrow[128], both[256];

	sprintf(narrow, STARTS "context = cmdline\npid = %d\n", getppid());
	sprintf(both, "%s" ENDS "context = cmdline", narrow);
	expect_sideband(rig, narrow, "copy-16K@pid tasks");
	expect_sideband(rig, both, "copy-16K tasks");
	expect_sideband(rig, narrow, "copy-16K@pid tasks");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RIG(test_hits_of_all_cpus_and_subscriptions_come_in_order_and_numbered),
		WITH_RIG(test_hit_that_comes_after_a_newer_one_was_published_is_late),
		WITH_RIG(test_full_ring_is_counted_once_and_costs_no_other_subscription),
		WITH_RIG(test_max_rate_admits_so_many_in_each_second_and_counts_the_rest),
		WITH_RIG(test_hits_past_max_rate_are_left_to_the_kernel_to_count),
		WITH_RIG(test_new_max_rate_opens_nothing_and_grants_no_fresh_second),
		WITH_RIG(test_pair_joins_a_start_and_its_end_across_cpus),
		WITH_RIG(test_start_expires_without_any_further_hit),
		WITH_RIG(test_start_before_a_loss_is_not_joined_to_an_end_after_it),
		WITH_RIG(test_hit_counts_in_the_interval_of_its_stamp_however_late_it_is_read),
		WITH_RIG(test_removal_publishes_the_part_of_an_interval_that_has_passed),
		WITH_RIG(test_hit_that_both_evlists_record_in_a_reload_comes_once),
		WITH_RIG(test_loss_during_the_overlap_gives_a_gap),
		WITH_RIG(test_reload_that_cannot_overlap_gives_a_gap),
		WITH_RIG(test_reload_with_one_mistake_changes_nothing),
		WITH_RIG(test_reload_keeps_the_evlist_unless_a_key_reaches_the_kernel),
		WITH_RIG(test_side_band_events_run_only_while_a_key_needs_them),
		WITH_RIG(test_subscriptions_of_one_scope_share_one_copy_of_the_stack),
		WITH_RIG(test_stack_is_copied_only_at_execs_that_some_filter_passes),
		WITH_RIG(test_scope_gets_no_copy_of_its_own_while_a_wider_one_covers_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
