/* Times as people type them. The zones are POSIX rules, so no zone files are needed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "ctl/base/time_span.h"

/* It comes last, since it defines fail() as a macro. */
#include <cmocka.h>

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1"

static uint64_t now_ns;

static uint64_t at(const char *rfc3339)
{
	uint64_t ns = 0;

	assert_true(clock_parse_rfc3339(rfc3339, &ns));
	return ns;
}

static void set_clock(const char *zone, const char *now)
{
	setenv("TZ", zone, 1);
	now_ns = at(now);
}

static void assert_span(const char *since, const char *until, const char *start, const char *end)
{
	struct time_span span;
	struct error error;

	if (!time_span_parse(since, until, now_ns, &span, &error))
		fail_msg("%s", error.text);
	assert_string_equal(clock_format_rfc3339(span.since_ns).text,
			    clock_format_rfc3339(start ? at(start) : 0).text);
	assert_int_equal(span.until_ns, end ? at(end) : TIME_SPAN_NO_END);
}

#define assert_since(text, expected) assert_span(text, NULL, expected, NULL)

static void assert_refused(const char *since, const char *until, const char *cause)
{
	struct error error = { "" };

	if (time_span_parse(since, until, now_ns, &(struct time_span){ 0 }, &error) ||
	    !strstr(error.text, cause))
		fail_msg("'%s' gives '%s'", since, error.text);
}

static void test_an_age_counts_back_from_now(void **state)
{
	set_clock(BERLIN, "2026-12-25T12:00:00Z");
	assert_since("1h", "2026-12-25T11:00:00Z");
	assert_since("-1h30m", "2026-12-25T10:30:00Z");
	assert_since(" 2 Days ago\r\n", "2026-12-23T12:00:00Z");
	assert_since("1.5s", "2026-12-25T11:59:58.5Z");
	assert_span("5min", "now", "2026-12-25T11:55:00Z", "2026-12-25T12:00:00Z");
	assert_since("99999d", "1970-01-01T00:00:00.000000001Z");
}

static void test_a_time_is_local_unless_it_says_otherwise(void **state)
{
	set_clock(BERLIN, "2026-12-25T12:00:00Z");
	assert_since("03:12", "2026-12-25T02:12:00Z");
	assert_since("3:12:05.25 UTC", "2026-12-25T03:12:05.25Z");
	assert_since("Yesterday 03:12", "2026-12-24T02:12:00Z");
	assert_since("yesterday 3pm", "2026-12-24T14:00:00Z");
	assert_since("today 12:05 AM", "2026-12-24T23:05:00Z");
	assert_since("yesterday", "2026-12-23T23:00:00Z");
	assert_since("2026-07-01", "2026-06-30T22:00:00Z");
	assert_since("2026-07-01 03:12", "2026-07-01T01:12:00Z");
	assert_since("2026-12-24T03:12:05.123456789Z", "2026-12-24T03:12:05.123456789Z");
	assert_since("2026-12-24t03:12:00-05:30", "2026-12-24T08:42:00Z");
	assert_since("2026-12-24 03:12 +0900", "2026-12-23T18:12:00Z");
}

static void test_today_is_that_of_the_zone_that_was_named(void **state)
{
	set_clock(BERLIN, "2026-12-31T23:30:00Z");
	assert_since("yesterday 10:00", "2026-12-31T09:00:00Z");
	assert_since("yesterday 10:00 UTC", "2026-12-30T10:00:00Z");
}

static void test_a_time_of_day_alone_finds_last_night(void **state)
{
	set_clock("UTC0", "2026-12-25T01:00:00Z");
	assert_span("23:00", "23:30", "2026-12-24T23:00:00Z", "2026-12-24T23:30:00Z");
	assert_span("23:00", "00:30", "2026-12-24T23:00:00Z", "2026-12-25T00:30:00Z");
	assert_span("2026-12-01 03:00", "04:00", "2026-12-01T03:00:00Z", "2026-12-01T04:00:00Z");
	assert_span("2d", "00:30", "2026-12-23T01:00:00Z", "2026-12-25T00:30:00Z");
	assert_span(NULL, "04:00", NULL, "2026-12-25T04:00:00Z");
}

static void test_daylight_saving_moves_the_clock_and_not_the_day(void **state)
{
	set_clock(BERLIN, "2026-10-25T22:30:00Z");
	assert_since("yesterday 12:00", "2026-10-24T10:00:00Z");
	assert_since("24h", "2026-10-24T22:30:00Z");
	assert_span("02:30", "02:30", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z");
	assert_span("02:30 CET", NULL, "2026-10-25T01:30:00Z", NULL);
	assert_span(NULL, "02:30 cest", NULL, "2026-10-25T00:30:00Z");
	assert_refused("2026-03-29 02:30", NULL, "skipped");
	set_clock(HAVANA, "2026-03-08T12:00:00Z");
	assert_since("today", "2026-03-08T05:00:00Z");
}

static void test_a_mistake_is_named(void **state)
{
	static const char *const texts[] = {
		"",           "5",          "24:00",     "3:1",
		"13pm",       "2026-02-30", "2026-00-1", "2026-12-241:00",
		"12/24/2026", "1h later",   "tomorrow",  "03:12+1"
	};

	set_clock(BERLIN, "2026-12-25T12:00:00Z");
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_refused(texts[i], NULL, "--since takes a time such as");
	assert_refused("03:12 PST", NULL, "not the local one");
	assert_refused("1h", "2h", "--until '2h' lies before --since '1h'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_age_counts_back_from_now),
		cmocka_unit_test(test_a_time_is_local_unless_it_says_otherwise),
		cmocka_unit_test(test_today_is_that_of_the_zone_that_was_named),
		cmocka_unit_test(test_a_time_of_day_alone_finds_last_night),
		cmocka_unit_test(test_daylight_saving_moves_the_clock_and_not_the_day),
		cmocka_unit_test(test_a_mistake_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
