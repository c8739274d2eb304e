#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stack/ksyms.h"

static int file;

static void set_symbols(const char *text)
{
	assert_int_equal(ftruncate(file, 0), 0);
	assert_int_equal(pwrite(file, text, strlen(text), 0), strlen(text));
}

static void expect(const struct ksyms *ksyms, uint64_t address, const char *expected)
{
	char text[KSYMS_TEXT_MAX + 1];

	*ksyms_put(ksyms, address, text) = '\0';
	assert_string_equal(text, expected);
}

static void test_only_addresses_inside_code_get_a_name(void **state)
{
	set_symbols(
		"1000 T first\n1000 t alias\n10f0 t __pfx_second\n1100 t second.cold\n"
		"1200 T _etext\n2000 D data\n900000 t late\t[module]\n800000 t early\t[module]\n");
	expect(*state, 0x1000, "");
	ksyms_load(*state);
	expect(*state, 0xfff, "");
	expect(*state, 0x1000, "first");
	expect(*state, 0x101a, "first+0x1a");
	expect(*state, 0x11ff, "second.cold+0xff");
	expect(*state, 0x1200, "");
	expect(*state, 0x2001, "");
	expect(*state, 0x800001, "early+0x1");
	expect(*state, 0x900001, "late+0x1");
	expect(*state, UINT64_MAX, "");
}

static void test_hidden_addresses_name_nothing(void **state)
{
	set_symbols("0000000000000000 T first\n0000000000000000 T second\n");
	ksyms_load(*state);
	expect(*state, 0, "");
	expect(*state, 1, "");
}

static void test_a_name_stays_short_and_safe_in_json(void **state)
{
	char text[KSYMS_TEXT_MAX];

	assert_true(dprintf(file, "1000 T a\"b\n2000 T %0500d\n", 0) > 0);
	ksyms_load(*state);
	expect(*state, 0x1000, "a");
	assert_in_range(ksyms_put(*state, 0x2fff, text) - text, 100, KSYMS_TEXT_MAX);
}

static void test_reload_replaces_only_a_table_that_was_loaded(void **state)
{
	set_symbols("1000 T old\n");
	ksyms_reload(*state);
	expect(*state, 0x1000, "");
	ksyms_load(*state);
	set_symbols("1000 T new\n");
	ksyms_load(*state);
	expect(*state, 0x1000, "old");
	ksyms_reload(*state);
	ksyms_reload(*state);
	ksyms_collect(*state);
	expect(*state, 0x1000, "new");
}

static int set_up(void **state)
{
	char path[32];

	file = memfd_create("kallsyms", MFD_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	*state = ksyms_new(path);
	return file < 0 || !*state;
}

static int tear_down(void **state)
{
	ksyms_free(*state);
	return close(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_only_addresses_inside_code_get_a_name, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_hidden_addresses_name_nothing, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_a_name_stays_short_and_safe_in_json, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_reload_replaces_only_a_table_that_was_loaded,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
