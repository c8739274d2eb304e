/* What tracepointctl reads from people and writes for them. */
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* tracepointctl has a function of this name */

#include "ctl/base/args.h"
#include "ctl/base/terminal.h"
#include "ctl/net/address.h"
#include "ctl/view/format.h"
#include "ctl/view/table.h"

/* Checks what a statement writes to `out`. */
#define assert_writes(statement, expected)                                                         \
	do {                                                                                       \
		char written[512] = "";                                                            \
		FILE *out = fmemopen(written, sizeof(written), "w");                               \
		statement;                                                                         \
		fclose(out);                                                                       \
		assert_string_equal(written, expected);                                            \
	} while (0)

static void test_text_cannot_act_on_a_terminal(void **state)
{
	assert_writes(terminal_puts(out, "\x1b[2J\r\n\x7f"), "\\x1b[2J\\x0d\\n\\x7f");
	assert_writes(terminal_puts(out, "\xc2\x9b \x9b \xe2\x80\x8b"), "\\u009b \\x9b \\u200b");
	assert_writes(terminal_puts(out, "caf\xc3\xa9 \xe2\x82"), "caf\xc3\xa9 \\xe2\\x82");
}

static void test_a_value_cannot_pose_as_another_field(void **state)
{
	assert_writes(terminal_write_word(out, "plain", 5), "plain");
	assert_writes(terminal_write_word(out, "", 0), "\"\"");
	assert_writes(terminal_write_word(out, "a\" uid=0", 8), "\"a\\\" uid=0\"");
	assert_writes(terminal_write_word(out, "a\0b", 3), "\"a\\x00b\"");
}

static void test_a_table_drops_spare_columns_and_then_cuts_text(void **state)
{
	static const struct column columns[] = {
		{ .title = "NAME" }, { "NOTE", .drop_order = 1 }, { "N", .right = true }, { 0 }
	};
	struct table table = { .columns = columns };

	table_add(&table, "\xe6\x97\xa5\xe6\x9c\xac-server");
	table_add(&table, "remark");
	table_add(&table, "12345");
	assert_writes(table_print(&table, out, 80),
		      "NAME         NOTE        N\n"
		      "\xe6\x97\xa5\xe6\x9c\xac-server  remark  12345\n");
	assert_writes(table_print(&table, out, 23), "NAME             N\n"
						    "\xe6\x97\xa5\xe6\x9c\xac-server  12345\n");
	assert_writes(table_print(&table, out, 15), "NAME          N\n"
						    "\xe6\x97\xa5\xe6\x9c\xac-se~  12345\n");
	table_clear(&table);
}

static void test_quantities_have_three_digits(void **state)
{
	assert_string_equal(format_count(999).text, "999");
	assert_string_equal(format_count(999.6).text, "1.00k");
	assert_string_equal(format_count(12345678).text, "12.3M");
	assert_string_equal(format_bytes(4 << 20).text, "4.00MiB");
	assert_string_equal(format_duration(1250000).text, "1.25ms");
	assert_string_equal(format_duration(11220e9).text, "3h07m");
}

static void test_a_duration_needs_a_unit(void **state)
{
	static const char *const wrong[] = { "", "5", "m", "0s", "-1s", "1e3s", "5x", "9999999d" };
	uint64_t ns;

	assert_true(args_parse_duration("1.5s", &ns));
	assert_int_equal(ns, 1500000000);
	assert_true(args_parse_duration("5m", &ns));
	assert_int_equal(ns, 300 * NS_PER_S);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(args_parse_duration(wrong[i], &ns));
}

static void test_times_keep_their_nanoseconds(void **state)
{
	uint64_t ns;

	assert_true(clock_parse_rfc3339("2001-09-09T01:46:40.123456789Z", &ns));
	assert_int_equal(ns, 1000000000123456789);
	assert_true(clock_parse_rfc3339("2001-09-09T03:46:40.5+02:00", &ns));
	assert_int_equal(ns, 1000000000500000000);
	assert_false(clock_parse_rfc3339("2001-09-09T01:46:40", &ns));
}

static void test_addresses_are_read_as_people_write_them(void **state)
{
	static const char *const wrong[] = { "", "host", "host:", "::1:80", "h:65536", "h:8x" };
	struct address address;

	assert_true(address_parse("[::1]:514", &address));
	assert_string_equal(address.host, "::1");
	assert_string_equal(address.port, "514");
	assert_true(address_parse("9465", &address));
	assert_string_equal(address.host, "");
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(address_parse(wrong[i], &address));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_text_cannot_act_on_a_terminal),
		cmocka_unit_test(test_a_value_cannot_pose_as_another_field),
		cmocka_unit_test(test_a_table_drops_spare_columns_and_then_cuts_text),
		cmocka_unit_test(test_quantities_have_three_digits),
		cmocka_unit_test(test_a_duration_needs_a_unit),
		cmocka_unit_test(test_times_keep_their_nanoseconds),
		cmocka_unit_test(test_addresses_are_read_as_people_write_them),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
