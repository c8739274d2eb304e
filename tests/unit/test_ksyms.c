#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "stack/ksyms.h"

static char directory[32];

static const char *path_of(const char *name)
{
	static char path[64];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return path;
}

static void write_file(const char *name, const char *text)
{
	FILE *file = fopen(path_of(name), "w");

	assert_non_null(file);
	assert_true(fputs(text, file) >= 0);
	assert_int_equal(fclose(file), 0);
}

static void set_symbols(const char *text)
{
	write_file("kallsyms", text);
}

static void expect_at(const struct ksyms *ksyms, uint64_t address, uint64_t time_ns,
		      const char *expected)
{
	char text[KSYMS_TEXT_MAX + 1];

	*ksyms_put_at(ksyms, address, time_ns, text) = '\0';
	assert_string_equal(text, expected);
	*ksyms_put_at(ksyms, address, ksyms_settled_ns(ksyms, address, time_ns), text) = '\0';
	assert_string_equal(text, expected);
}

static void expect(const struct ksyms *ksyms, uint64_t address, const char *expected)
{
	expect_at(ksyms, address, UINT64_MAX, expected);
}

static void change_code(struct ksyms *ksyms, enum sideband_kind kind, const char *name,
			uint64_t time_ns)
{
	ksyms_apply(ksyms, &(struct sideband){ kind, .name = name, .start = 0x5000, .end = 0x5100 },
		    time_ns);
}

static void test_only_addresses_inside_code_get_a_name(void **state)
{
	set_symbols("1000 T first\n1000 t alias\n10f0 t __pfx_second\n1100 t second.cold\n"
		    "1200 t marker\n1200 T _etext\n2000 D data\n3000 T freed_after_boot\n");
	expect(*state, 0x1000, "");
	ksyms_load(*state);
	expect(*state, 0xfff, "");
	expect(*state, 0x1000, "first");
	expect(*state, 0x101a, "first+0x1a");
	expect(*state, 0x11ff, "second.cold+0xff");
	expect(*state, 0x1200, "");
	expect(*state, 0x2001, "");
	expect(*state, 0x3001, "");
	expect(*state, UINT64_MAX, "");
}

static void test_a_module_names_only_its_own_code(void **state)
{
	set_symbols("1000 T _etext\n830100 t last\t[a]\n800000 t first\t[a]\n700000 t init\t[a]\n"
		    "900000 t half_loaded\t[b]\na00000 t ftrace_trampoline\t[__builtin__ftrace]\n");
	write_file("modules", "b 4096 0 - Loading 0x900000\na 524288 1 c,d, Live 0x800000 (O)\n");
	ksyms_load(*state);
	expect(*state, 0x8300ff, "first+0x300ff");
	expect(*state, 0x830101, "last+0x1");
	expect(*state, 0x840000, "");
	expect(*state, 0x700001, "");
	expect(*state, 0x900001, "");
	expect(*state, 0xa10000, "");
}

static void test_a_module_in_another_s_place_lends_it_no_name(void **state)
{
	set_symbols("1000 T core\n2000 T _etext\n800000 t old\t[a]\n");
	write_file("modules", "a 4096 0 - Live 0x800000\n");
	ksyms_load(*state);
	expect(*state, 0x800000, "old");

	uint64_t before_ns = clock_mono_ns() - 1;

	ksyms_forget_modules(*state);
	expect(*state, 0x800000, "");
	expect(*state, 0x1000, "core");
	set_symbols("1000 T core\n2000 T _etext\n800000 t new\t[a]\n");
	ksyms_reload(*state);
	expect(*state, 0x800000, "new");
	expect_at(*state, 0x800000, before_ns, "");
}

static void test_generated_code_has_its_name_within_its_length_and_life(void **state)
{
	set_symbols("1000 T _etext\n4000 t bpf_prog_neighbour\t[bpf]\n");
	ksyms_load(*state);
	change_code(*state, SIDEBAND_CODE_ADDED, "one", 10);
	change_code(*state, SIDEBAND_CODE_REMOVED, "one", 20);
	change_code(*state, SIDEBAND_CODE_ADDED, "two\"", 30);
	expect_at(*state, 0x50ff, 9, "");
	expect_at(*state, 0x50ff, 19, "one+0xff");
	expect_at(*state, 0x50ff, 20, "");
	expect_at(*state, 0x50ff, 30, "two+0xff");
	expect(*state, 0x5100, "");
	ksyms_lose_records(*state, 40, 50);
	expect_at(*state, 0x5000, 39, "two");
	expect(*state, 0x5000, "");
}

static void test_a_listed_program_takes_its_whole_name_only_if_the_tag_matches(void **state)
{
	set_symbols("1000 T _etext\n4000 t bpf_prog_0123456789abcdef_whole\t[bpf]\n"
		    "5000 t bpf_prog_0123456789abcdef_gone\t[bpf]\n");
	ksyms_load(*state);
	expect(*state, 0x4001, "");
	ksyms_add_listed(*state, &(struct sideband){ .name = "bpf_prog_0123456789abcdef_wh",
						     .start = 0x4000,
						     .end = 0x4010 });
	ksyms_add_listed(*state, &(struct sideband){ .name = "bpf_prog_ffffffffffffffff_new",
						     .start = 0x5000,
						     .end = 0x5010 });
	expect(*state, 0x4001, "bpf_prog_0123456789abcdef_whole+0x1");
	expect(*state, 0x4010, "");
	expect(*state, 0x5000, "bpf_prog_ffffffffffffffff_new");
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
	char text[600];

	snprintf(text, sizeof(text), "1000 T a\"b\n2000 T %0500d\n3000 T _etext\n", 0);
	set_symbols(text);
	ksyms_load(*state);
	expect(*state, 0x1000, "a");
	assert_in_range(ksyms_put(*state, 0x2fff, text) - text, 100, KSYMS_TEXT_MAX);
}

static void test_reload_replaces_only_a_table_that_was_loaded(void **state)
{
	set_symbols("1000 T old\n2000 T _etext\n");
	ksyms_reload(*state);
	expect(*state, 0x1000, "");
	ksyms_load(*state);
	set_symbols("1000 T new\n2000 T _etext\n");
	ksyms_load(*state);
	expect(*state, 0x1000, "old");
	ksyms_reload(*state);
	ksyms_reload(*state);
	ksyms_collect(*state);
	expect(*state, 0x1000, "new");
}

static int set_up(void **state)
{
	if (!mkdtemp(strcpy(directory, "/tmp/ksyms.XXXXXX")))
		return -1;
	*state = ksyms_new(path_of("kallsyms"));
	return !*state;
}

static int tear_down(void **state)
{
	ksyms_free(*state);
	unlink(path_of("kallsyms"));
	unlink(path_of("modules"));
	return rmdir(directory);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_only_addresses_inside_code_get_a_name),
		TEST(test_a_module_names_only_its_own_code),
		TEST(test_a_module_in_another_s_place_lends_it_no_name),
		TEST(test_generated_code_has_its_name_within_its_length_and_life),
		TEST(test_a_listed_program_takes_its_whole_name_only_if_the_tag_matches),
		TEST(test_hidden_addresses_name_nothing),
		TEST(test_a_name_stays_short_and_safe_in_json),
		TEST(test_reload_replaces_only_a_table_that_was_loaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
