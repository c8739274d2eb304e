#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "process/cmdline.h"
#include "process/exec_stack.h"

#include <elf.h>
#include <errno.h>

#define BASE 0xfff00000
#define STRINGS_AT 256

static struct redactor *redactor_of(const char *first, const char *second)
{
	struct strv patterns = { 0 };
	struct redactor *redactor;

	strv_add(&patterns, first);
	if (second)
		strv_add(&patterns, second);
	assert_int_equal(redactor_new(&patterns, &redactor, NULL), 0);
	strv_clear(&patterns);
	return redactor;
}

/* In both strings, | stands for the NUL after an argument. */
static void expect(const char *first, const char *second, const char *given, const char *expected)
{
	struct redactor *redactor = redactor_of(first, second);
	char *raw = strdup(given);

	for (char *at = raw; (at = strchr(at, '|'));)
		*at++ = '\0';

	struct cmdline cmdline = cmdline_make(raw, strlen(given), true, redactor);

	for (size_t i = 0; i < cmdline.arguments->size; i++)
		cmdline.arguments->data[i] = cmdline.arguments->data[i] ?: '|';
	assert_string_equal(cmdline.arguments->data, expected);
	ref_drop(cmdline.arguments);
	redactor_free(redactor);
	free(raw);
}

static void test_every_match_becomes_three_stars(void **state)
{
	expect("pw=[^ ]+", NULL, "a|pw=1|b|--pw=22|", "a|***|b|--***|");
	expect("-p [^ ]+", NULL, "db|-p|secret|x|", "db|***|x|");
	expect("secret$", NULL, "secret|secret|", "secret|***|");
	expect("^a", NULL, "aa|a|", "***a|a|");
	expect("([0-9]{4}-){1,3}[0-9]{2,}", NULL, "a|1234-5678|", "a|***|");
	expect("x*", NULL, "axxb||", "a***b||");
	expect("k=.*", NULL, "a|k=1\n\xff|b", "a|***");
}

static int compile(const char *pattern)
{
	struct redactor *redactor;
	int r = redactor_new(&(struct strv){ (char *[]){ (char *)pattern, NULL }, 1 }, &redactor,
			     NULL);

	redactor_free(redactor);
	return r;
}

static void test_a_pattern_is_limited_by_its_size_once_written_out(void **state)
{
	char deep[16000] = "";

	assert_int_equal(compile("([0-9]{1,3}\\.){3}([a-f]{2}:){5}( [a-z]+){1,20}(x){9}"), 0);
	assert_int_equal(compile("[]{[:alpha:]{9999}]\\{9999}[\\1]"), 0);
	assert_int_equal(compile("a{2047}"), 0);
	assert_int_equal(compile("a{2048}"), -E2BIG);
	assert_int_equal(compile("a{,99999999999999999999}"), -E2BIG);
	assert_int_equal(compile("a++++++++++++"), -E2BIG);
	assert_int_equal(compile("((((((((((a+)+)+)+)+)+)+)+)+)+)+"), -E2BIG);
	assert_int_equal(compile("(abcdefghijklmnopqrstuvwxyz){100,}"), -E2BIG);
	assert_int_equal(compile("[[:a"), -EINVAL);
	assert_int_equal(compile("a{"), -EINVAL);
	assert_int_equal(compile("[^"), -EINVAL);
	memset(deep, '(', sizeof(deep) - 1);
	assert_int_equal(compile(deep), -E2BIG);
}

static void test_one_pattern_cannot_spoil_the_match_of_another(void **state)
{
	expect("token", "token=[^ ]*", "a|token=abc|", "a|***|");
}

static void test_a_secret_across_the_cut_is_hidden(void **state)
{
	struct redactor *redactor = redactor_of("<[a-z]*>", NULL);
	char raw[2 * CMDLINE_MAX_BYTES];

	memset(raw, 's', sizeof(raw));
	raw[CMDLINE_MAX_BYTES - 10] = '<';
	raw[CMDLINE_MAX_BYTES + 10] = '>';

	struct cmdline cmdline = cmdline_make(raw, sizeof(raw), true, redactor);

	assert_true(cmdline.is_cut);
	assert_string_equal(cmdline.arguments->data + CMDLINE_MAX_BYTES - 11, "s***sssssss");
	ref_drop(cmdline.arguments);
	redactor_free(redactor);
}

static void test_what_cannot_be_matched_whole_is_withheld(void **state)
{
	static char raw[CMDLINE_REDACT_MAX_BYTES + 1];
	struct redactor *redactor = redactor_of(":[^@]*@", NULL);

	assert_null(cmdline_make("me:hunt", 7, false, redactor).arguments);
	assert_null(cmdline_make(raw, sizeof(raw), true, redactor).arguments);
	redactor_free(redactor);
}

static void test_the_cut_falls_between_characters(void **state)
{
	char raw[CMDLINE_MAX_BYTES + 2];

	memset(raw, 'a', sizeof(raw));
	memcpy(raw + CMDLINE_MAX_BYTES - 2, "\xe2\x82\xac", 3);

	struct cmdline cmdline = cmdline_make(raw, sizeof(raw), true, NULL);

	assert_int_equal(cmdline.arguments->size, CMDLINE_MAX_BYTES - 2);
	ref_drop(cmdline.arguments);
}

static const char strings[] = "prog\0\0last\0SECRET=1";
static char copy[STRINGS_AT + sizeof(strings)];

static void lay_out(size_t word_bytes, uint32_t third_argument)
{
	const uint32_t at = BASE + STRINGS_AT;
	const uint32_t words[] = { 3,    at,      at + 5, at + third_argument,
				   0,    at + 11, 0,      AT_PAGESZ,
				   4096, AT_UID,  7,      AT_EUID,
				   8,    AT_GID,  9,      AT_NULL,
				   0 };

	memset(copy, 0, sizeof(copy));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		memcpy(copy + i * word_bytes,
		       word_bytes == 4 ? (const void *)&words[i] : &(uint64_t){ words[i] },
		       word_bytes);
	memcpy(copy + STRINGS_AT, strings, sizeof(strings));
}

static void test_the_stack_gives_arguments_and_ids_in_either_word_size(void **state)
{
	for (size_t word_bytes = 4; word_bytes <= 8; word_bytes += 4) {
		lay_out(word_bytes, 6);

		struct exec_stack stack = exec_stack_parse(copy, sizeof(copy), BASE, word_bytes);

		assert_true(stack.is_whole && stack.has_ids);
		assert_int_equal(stack.arguments_size, 11);
		assert_memory_equal(stack.arguments, strings, 11);
		assert_memory_equal(&stack.ids, (&(struct ids){ .uid = 7, .gid = 9, .euid = 8 }),
				    sizeof(stack.ids));
	}
}

static void test_a_short_copy_gives_what_it_holds_and_never_the_environment(void **state)
{
	lay_out(8, 6);
	for (size_t size = 0; size <= sizeof(copy); size++) {
		struct exec_stack stack = exec_stack_parse(copy, size, BASE, 8);

		assert_int_equal(stack.has_ids, size >= 15 * 8);
		assert_int_equal(stack.arguments_size, MIN(MAX(size, STRINGS_AT) - STRINGS_AT, 11));
		assert_int_equal(stack.is_whole, size >= STRINGS_AT + 11);
	}
}

static void test_a_pointer_into_the_environment_is_not_followed(void **state)
{
	lay_out(8, 11);
	assert_null(exec_stack_parse(copy, sizeof(copy), BASE, 8).arguments);
}

static void test_the_copy_reaches_across_the_gap_with_any_page_size(void **state)
{
	assert_int_equal(exec_stack_copy_bytes(4 * KIB), 16 * KIB);
	assert_int_equal(exec_stack_copy_bytes(16 * KIB), 24 * KIB);
	/* The kernel takes only a multiple of 8 that is below 65,535. */
	assert_int_equal(exec_stack_copy_bytes(64 * KIB), 65528);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_match_becomes_three_stars),
		cmocka_unit_test(test_a_pattern_is_limited_by_its_size_once_written_out),
		cmocka_unit_test(test_one_pattern_cannot_spoil_the_match_of_another),
		cmocka_unit_test(test_a_secret_across_the_cut_is_hidden),
		cmocka_unit_test(test_what_cannot_be_matched_whole_is_withheld),
		cmocka_unit_test(test_the_cut_falls_between_characters),
		cmocka_unit_test(test_the_stack_gives_arguments_and_ids_in_either_word_size),
		cmocka_unit_test(test_a_short_copy_gives_what_it_holds_and_never_the_environment),
		cmocka_unit_test(test_a_pointer_into_the_environment_is_not_followed),
		cmocka_unit_test(test_the_copy_reaches_across_the_gap_with_any_page_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
