/* Numbers, strings and times as they are written, against libc and json-c; and CPU lists. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cpuset.h"
#include "base/json_strict.h"
#include "base/put.h"
#include "base/wallclock.h"

static void check_number(uint64_t value)
{
	char wanted[80], written[3 * PUT_NUMBER_MAX + 3];

	snprintf(wanted, sizeof(wanted), "%" PRIu64 " %" PRId64 " %" PRIx64, value, (int64_t)value,
		 value);
	char *end = PUT_LITERAL(put_unsigned(written, value), " ");
	*put_hex(PUT_LITERAL(put_signed(end, (int64_t)value), " "), value) = '\0';
	assert_string_equal(written, wanted);
}

static void test_numbers_of_every_length_are_exact(void **state)
{
	uint64_t power = 1;

	srandom(1);
	for (int digits = 0; digits < 20; digits++, power *= 10) {
		check_number(power - 1);
		check_number(power);
		check_number(-power);
	}
	check_number(UINT64_C(9007199254740993));
	check_number(UINT64_C(1) << 63);
	for (int i = 0; i < 20000; i++)
		check_number(((uint64_t)random() << 33 ^ (uint64_t)random() << 2 ^ random()) >>
			     i % 64);
}

static struct json_object *round_trip(const char *text, size_t length, bool *invalid)
{
	struct json_tokener *tokener = json_tokener_new();
	char *json = malloc(PUT_STRING_MAX(length));
	char *end = put_string(json, text, length, invalid);

	for (const char *at = json; at < end; at++)
		assert_true((unsigned char)*at >= ' ');
	json_set_strict(tokener);
	struct json_object *parsed = json_tokener_parse_ex(tokener, json, (int)(end - json));
	json_tokener_free(tokener);
	free(json);
	assert_non_null(parsed);
	return parsed;
}

static void test_controls_that_disguise_text_are_escaped(void **state)
{
	/* NOLINTNEXTLINE(misc-misleading-bidirectional) */
	static const char text[] = "\xc2\x9b\u061c\u200f\u2028\u202e\u2066\u2069\u202f\u05d0";
	char json[PUT_STRING_MAX(sizeof(text))];

	*put_string(json, text, strlen(text), NULL) = '\0';
	assert_string_equal(json,
			    "\"\\u009b\\u061c\\u200f\\u2028\\u202e\\u2066\\u2069\u202f\u05d0\"");
}

static void test_any_text_reads_back_unchanged(void **state)
{
	static const char *const pieces[] = { "a",
					      "/usr/lib/x86_64",
					      "\"",
					      "\\",
					      "\n",
					      "\x01",
					      "\x1f",
					      "\x7f",
					      "\xc3\xa9",
					      "\xe2\x82\xac",
					      "\xf4\x8f\xbf\xbf" };

	srandom(2);
	for (int i = 0; i < 5000; i++) {
		char text[256] = "", *end = text;
		bool invalid = false;

		for (long n = random() % 12; n > 0; n--)
			end = stpcpy(end, pieces[random() % (sizeof(pieces) / sizeof(*pieces))]);

		struct json_object *parsed = round_trip(text, end - text, &invalid);

		assert_string_equal(json_object_get_string(parsed), text);
		assert_false(invalid);
		json_object_put(parsed);
	}
}

static void test_each_byte_that_is_not_utf8_is_replaced(void **state)
{
	/* Stray, overlong, a surrogate, beyond U+10FFFF, and cut short. */
	static const char *const bad[] = { "\x80",         "\xff",         "\xc0\xaf",
					   "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
					   "\xe2\x82" };

	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		bool invalid = false;
		struct json_object *parsed = round_trip(bad[i], strlen(bad[i]), &invalid);
		char wanted[16] = "", *end = wanted;

		for (size_t n = strlen(bad[i]); n > 0; n--)
			end = stpcpy(end, "\xef\xbf\xbd");
		assert_string_equal(json_object_get_string(parsed), wanted);
		assert_true(invalid);
		json_object_put(parsed);
	}
}

static void check_time(struct wallclock *clock, uint64_t mono_ns, const char *wanted)
{
	char text[WALLCLOCK_TEXT_BYTES + 1];

	*wallclock_put(clock, mono_ns, text) = '\0';
	assert_string_equal(text, wanted);
}

static void test_time_is_right_across_seconds_backwards_and_after_a_step(void **state)
{
	struct wallclock clock;

	wallclock_set_offset(&clock, UINT64_C(1709251199999999990));
	check_time(&clock, 9, "\"2024-02-29T23:59:59.999999999Z\"");
	check_time(&clock, 10, "\"2024-03-01T00:00:00.000000000Z\"");
	check_time(&clock, 0, "\"2024-02-29T23:59:59.999999990Z\"");
	wallclock_set_offset(&clock, UINT64_C(1709247599999999990));
	check_time(&clock, 1, "\"2024-02-29T22:59:59.999999991Z\"");
}

static void test_cpu_lists_may_be_sparse(void **state)
{
	static const char *const bad[] = { "3-1", "1-", "-1", "x", "1.5" };
	struct cpuset set;

	assert_int_equal(cpuset_parse("0-11,16-27\n", &set), 0);
	assert_int_equal(cpuset_count(&set), 24);
	assert_int_equal(cpuset_next(&set, 12), 16);
	assert_int_equal(cpuset_next(&set, 28), -1);
	assert_int_equal(cpuset_parse("0, 2 8191", &set), 0);
	assert_int_equal(cpuset_next(&set, 1), 2);
	assert_int_equal(cpuset_next(&set, 3), 8191);
	assert_int_equal(cpuset_next(&set, 8192), -1);
	assert_int_equal(cpuset_parse("8192", &set), -ERANGE);
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		assert_int_equal(cpuset_parse(bad[i], &set), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_of_every_length_are_exact),
		cmocka_unit_test(test_controls_that_disguise_text_are_escaped),
		cmocka_unit_test(test_any_text_reads_back_unchanged),
		cmocka_unit_test(test_each_byte_that_is_not_utf8_is_replaced),
		cmocka_unit_test(test_time_is_right_across_seconds_backwards_and_after_a_step),
		cmocka_unit_test(test_cpu_lists_may_be_sparse),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
