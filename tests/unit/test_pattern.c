/* The matcher of `redact`: its agreement with regexec(), its additions and its bound on work. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "process/pattern.h"
#include "process/redactor.h"

#define TEXT_MAX 64
#define LONG_BYTES (32 * KIB)
#define PICK(array, seed) (array)[rand_r(seed) % ARRAY_SIZE(array)]

DEFINE_CLEANUP(struct pattern *, pattern_free);

static void mark_with_regexec(const regex_t *regex, const char *text, bool *matched)
{
	for (int at = 0, length = (int)strlen(text); at < length;) {
		regmatch_t match = { .rm_so = at, .rm_eo = length };

		if (regexec(regex, text, 1, &match, REG_STARTEND) != 0)
			return;
		memset(matched + match.rm_so, true, match.rm_eo - match.rm_so);
		at = MAX(match.rm_eo, match.rm_so + 1);
	}
}

static void compare(const char *source, const regex_t *regex, const struct pattern *pattern,
		    unsigned *seed)
{
	static const char bytes[] = { 'a', 'a', 'a', 'b', 'b', ' ', ':', 'B', ')', '\xe9' };
	bool expected[TEXT_MAX] = { 0 }, matched[TEXT_MAX] = { 0 };
	char joined[TEXT_MAX] = "", raw[TEXT_MAX] = "";
	size_t length = rand_r(seed) % 20;
	int64_t budget = INT64_MAX;

	for (size_t i = 0; i < length; i++) {
		joined[i] = PICK(bytes, seed);
		raw[i] = joined[i] == ' ' && rand_r(seed) % 2 ? '\0' : joined[i];
	}
	mark_with_regexec(regex, joined, expected);
	assert_true(pattern_mark(pattern, raw, length, matched, &budget));
	if (memcmp(matched, expected, sizeof(matched)) != 0)
		fail_msg("/%s/ differs on '%s'", source, joined);
}

/* glibc gets anchors wrong inside repeated groups, and \B after a *, so those are not compared. */
static bool glibc_is_reliable(const char *source)
{
	bool has_anchor = strpbrk(source, "$<>`'") || strstr(source, "\\b") || strstr(source, "^");

	return !strstr(source, "\\B") &&
	       !(has_anchor && strchr(source, '(') && strpbrk(source, "+{"));
}

static void test_random_patterns_mean_what_they_mean_to_regexec(void **state)
{
	static const char *const tokens[] = {
		"a",   "a",     "a",    "b",    "b",    " ",     ":",      ".",
		"(",   "(",     ")",    ")",    "|",    "|",     "*",      "+",
		"?",   "{2}",   "{0}",  "{1,}", "{,2}", "{2,3}", "{,}",    "{",
		"}",   "{3,1}", "[ab]", "[^a]", "[^ ]", "[]a]",  "[a-",    "[[:upper:]]",
		"\\w", "\\W",   "\\s",  "\\S",  "\\)",  "\\a",   "^",      "$",
		"\\b", "\\B",   "\\<",  "\\>",  "\\`",  "\\'",   "(a|ab)", "(b*)",
	};
	unsigned seed = 1, compared = 0;

	for (int round = 0; round < 6000; round++) {
		CLEANUP(pattern_freep) struct pattern *pattern = NULL;
		char source[128] = "", *end = source;
		regex_t regex;

		for (int count = 1 + rand_r(&seed) % 7; count; count--)
			end = stpcpy(end, PICK(tokens, &seed));

		bool is_valid = regcomp(&regex, source, REG_EXTENDED) == 0;

		if ((pattern_compile(source, &pattern, NULL) == 0) != is_valid)
			fail_msg("/%s/ is %s to regcomp()", source, is_valid ? "valid" : "invalid");
		if (!is_valid)
			continue;
		for (int i = 0; i < 8 && glibc_is_reliable(source); i++, compared++)
			compare(source, &regex, pattern, &seed);
		regfree(&regex);
	}
	assert_true(compared > 10000);
}

/* In text, | separates arguments. In expected, # stands for each byte that matches. */
static void expect(const char *source, const char *text, const char *expected)
{
	CLEANUP(pattern_freep) struct pattern *pattern = NULL;
	char raw[TEXT_MAX] = "", marked[TEXT_MAX] = "";
	bool matched[TEXT_MAX] = { 0 };
	int64_t budget = INT64_MAX;

	assert_int_equal(pattern_compile(source, &pattern, NULL), 0);
	for (size_t i = 0; text[i]; i++)
		raw[i] = text[i] == '|' ? '\0' : text[i];
	assert_true(pattern_mark(pattern, raw, strlen(text), matched, &budget));
	for (size_t i = 0; text[i]; i++)
		marked[i] = matched[i] ? '#' : text[i];
	assert_string_equal(marked, expected);
}

static void test_the_leftmost_match_wins_and_then_the_longest(void **state)
{
	expect("a|ab|abc", "abcd", "###d");
	expect("bc|abcd|cdef", "abcdef", "####ef");
	expect("\\Ba", "a ba", "a b#");
	expect("(\\<a)+", "aa a", "#a #");
}

static void test_case_context_and_arguments_can_be_named(void **state)
{
	struct pattern *pattern;

	expect("(?i)k[a-c]y", "KAY kby Kdy", "### ### Kdy");
	expect("(?<=db.* -p)[^ ]+", "ls -p1|db|-p2|-p33", "ls -p1|db|-p#|-p##");
	expect("(?i)(?<=^|x)(a|b)", "aaXb", "#aX#");
	expect("-p[^[:arg:]][[:arg:]]+", "-p|a b|c -p d", "######|c -p d");
	assert_int_equal(pattern_compile("(?<=a)b|c", &pattern, NULL), -EINVAL);
	assert_int_equal(pattern_compile("a(?<=a)b", &pattern, NULL), -EINVAL);
}

static char *fill(const char *unit)
{
	static char text[LONG_BYTES];

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = unit[i % strlen(unit)];
	return text;
}

static void test_the_work_is_linear_where_regexec_is_quadratic_or_worse(void **state)
{
	static const char *const cases[][2] = {
		{ "[^ /:@]+[:][^ /@]+[@]", "f" },
		{ "[^ /:@]+:[^ /@]+[@]", "a:" },
		{ "<[^>]*>", "<" },
		{ "(a|aa)*(a*)*b", "a" },
		{ "(?<=a.*)a*b", "a" },
		{ "(\\b|\\B|^|$){5}x", "x " },
	};
	static bool matched[LONG_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(pattern_freep) struct pattern *pattern = NULL;
		int64_t budget = 50 * LONG_BYTES;

		assert_int_equal(pattern_compile(cases[i][0], &pattern, NULL), 0);
		if (!pattern_mark(pattern, fill(cases[i][1]), LONG_BYTES, matched, &budget))
			fail_msg("/%s/ takes more than 50 steps a byte", cases[i][0]);
	}
}

static void test_a_redaction_that_needs_more_than_linear_work_gives_up(void **state)
{
	CLEANUP(text_clear) struct text out = { 0 };
	struct redactor *redactor;

	/* After each match, the rest of the text has to be searched for a longer one. */
	assert_int_equal(redactor_new(&(struct strv){ (char *[]){ (char *)"a|a.*b", NULL }, 1 },
				      &redactor, NULL),
			 0);
	assert_false(redactor_apply(redactor, fill("a"), LONG_BYTES, &out));
	assert_true(redactor_apply(redactor, fill("a"), 100, &out));
	assert_string_equal(out.data, "***");
	redactor_free(redactor);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_patterns_mean_what_they_mean_to_regexec),
		cmocka_unit_test(test_the_leftmost_match_wins_and_then_the_longest),
		cmocka_unit_test(test_case_context_and_arguments_can_be_named),
		cmocka_unit_test(test_the_work_is_linear_where_regexec_is_quadratic_or_worse),
		cmocka_unit_test(test_a_redaction_that_needs_more_than_linear_work_gives_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
