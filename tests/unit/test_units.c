/* The parser of sizes and durations that the config and the command line share. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/units.h"

static void assert_reads(enum units_kind kind, const char *text, uint64_t expected)
{
	uint64_t value = UINT64_MAX - 1;
	int r = units_parse(kind, text, &value);

	if (r != 0 || value != expected)
		fail_msg("'%s' gives %d and %ju", text, r, (uintmax_t)value);
}

static void assert_refuses(enum units_kind kind, int code, const char *const *texts)
{
	for (; *texts; texts++)
		if (units_parse(kind, *texts, &(uint64_t){ 0 }) != code)
			fail_msg("'%s' does not give %d", *texts, code);
}

static void test_durations_take_every_spelling(void **state)
{
	assert_reads(UNITS_DURATION, "5min", 300 * NS_PER_S);
	assert_reads(UNITS_DURATION, "5m", 300 * NS_PER_S);
	assert_reads(UNITS_DURATION, "1d", 86400 * NS_PER_S);
	assert_reads(UNITS_DURATION, "2 Hours", 7200 * NS_PER_S);
	assert_reads(UNITS_DURATION, "3\t\xc2\xb5s", 3000);
	assert_reads(UNITS_DURATION, ".5s", 500 * NS_PER_MS);
	assert_reads(UNITS_DURATION, "5.s", 5 * NS_PER_S);
	assert_reads(UNITS_DURATION, "1.5ns", 1);
	assert_reads(UNITS_DURATION, "0", 0);
}

static void test_fractions_are_exact(void **state)
{
	assert_reads(UNITS_DURATION, "0.29s", 290 * NS_PER_MS);
	assert_reads(UNITS_DURATION, "1.000000001000000000000000000001s", NS_PER_S + 1);
	assert_reads(UNITS_SIZE, "1.5m", 1536 * 1024);
	assert_reads(UNITS_SIZE, "0.0009765625 KiB", 1);
}

static void test_sizes_and_counts_reach_64_bits(void **state)
{
	assert_reads(UNITS_SIZE, "4 MiB", 4 << 20);
	assert_reads(UNITS_SIZE, "8193 bytes", 8193);
	assert_reads(UNITS_SIZE, "17179869183G", UINT64_MAX << 30);
	assert_reads(UNITS_COUNT, "18446744073709551615", UINT64_MAX);
	assert_refuses(UNITS_COUNT, -ERANGE, (const char *[]){ "18446744073709551616", NULL });
	assert_refuses(UNITS_SIZE, -ERANGE, (const char *[]){ "17179869184G", NULL });
	assert_refuses(UNITS_DURATION, -ERANGE,
		       (const char *[]){ "9999999d", "18446744073.8s", NULL });
}

static void test_other_text_is_refused(void **state)
{
	assert_refuses(UNITS_DURATION, -EINVAL,
		       (const char *[]){ "", "5", "m", ".s", "-1s", "1e3s", "5x", "1.2.3s", " 1s",
					 "1K", NULL });
	assert_refuses(UNITS_SIZE, -EINVAL, (const char *[]){ "1.000", "4 bananas", "1s", NULL });
	assert_refuses(UNITS_COUNT, -EINVAL, (const char *[]){ "1.5", "1.", "12x", "1K", NULL });
}

static void test_values_are_written_exactly(void **state)
{
	char text[32];

	assert_string_equal(units_format(UNITS_SIZE, 4 << 20, text), "4M");
	assert_string_equal(units_format(UNITS_SIZE, 1025, text), "1025");
	assert_string_equal(units_format(UNITS_DURATION, 86400 * NS_PER_S, text), "24h");
	assert_string_equal(units_format(UNITS_DURATION, 0, text), "0ns");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_durations_take_every_spelling),
		cmocka_unit_test(test_fractions_are_exact),
		cmocka_unit_test(test_sizes_and_counts_reach_64_bits),
		cmocka_unit_test(test_other_text_is_refused),
		cmocka_unit_test(test_values_are_written_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
