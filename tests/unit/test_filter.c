/* What filters compile to, and why they are refused. tests/system runs them in the kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "filter/filter.h"
#include "formats.h"

static struct event_format *event, *call;

static void compiles(const struct event_format *format, const char *text, const char *expected)
{
	struct error err = { "" };
	char *compiled = NULL;

	filter_compile(format, text, &compiled, &err);
	assert_string_equal(compiled ?: err.message, expected);
	free(compiled);
}

static void refused(const struct event_format *format, const char *text, long column,
		    const char *cause)
{
	struct error err = { "" };
	char *compiled = NULL;

	assert_int_equal(filter_compile(format, text, &compiled, &err), -EINVAL);
	if (strtol(err.message + strlen("column "), NULL, 10) != column ||
	    !strstr(err.message, cause))
		fail_msg("%s: %s", text, err.message);
}

static void test_the_kernels_own_syntax_keeps_its_meaning(void **state)
{
	compiles(event, "(port>=0x50&&port<=0120)||!(ret==-1)",
		 "(port >= 80 && port <= 80) || !(ret == -1)");
	compiles(event, "name != 'a\"b' && path ~ \"!/etc/*\"",
		 "name != 'a\"b' && path ~ \"!/etc/*\"");
	compiles(event, "why == \"idle\"", "why == \"idle\"");
	compiles(event, "sig == 0xffffffff", "sig == -1");
	compiles(event, "CPU & CPUS{0-1} && site.function == schedule",
		 "CPU & CPUS{0-1} && site.function == schedule ");
	compiles(event, "not site.function == \"a.cold\"", "!(site.function == a.cold )");
	compiles(call, "dfd == 0xffffff9c", "dfd == 0xffffff9c");
	compiles(call, "filename.ustring == \"a\"", "filename.ustring == \"a\"");
}

static void test_words_stand_for_operators(void **state)
{
	compiles(event, "not ok == true and (sig in (1, 2) OR path !~ \"a*\")",
		 "!(ok == 1) && (sig == 1 || sig == 2 || !(path ~ \"a*\"))");
	compiles(event, "name not in (\"a\", 'b')", "!(name == \"a\" || name == \"b\")");
}

static void test_pasted_text_compiles_or_is_refused_for_its_quotes(void **state)
{
	compiles(event, "\u00a0sig\u00a0in\u00a0(1,\u00a0-2)\u00a0or\u00a0name == '\u00a0'\u00a0",
		 "sig == 1 || sig == -2 || name == \"\u00a0\"");
	refused(event, "name\u00a0== \u201ca\u201d", 9, "curly quote");
	refused(event, "state == \u2018UP\u2019", 10, "curly quote");
}

static void test_a_name_selects_the_values_whose_text_it_is(void **state)
{
	compiles(event, "state in (UP, \"GOING DOWN\")", "state == 1 || state == 2");
	compiles(event, "mode & (READ | EXEC) || mode == READ|2", "mode & 5 || mode == 3");
	compiles(event, "sig == SIGKILL", "sig == 9");
	compiles(event, "ret == -ENOENT || ret == ENOENT", "ret == -2 || ret == -2");
	compiles(event, "error != EIO", "error != -5 && error != 5");
	compiles(event, "dev == 8:1", "dev == 8388609");
	compiles(event, "addr == 1.2.2.1", "addr == 16908801");
	compiles(call, "flags & O_WRONLY", "flags & 1");
}

static void test_a_flag_of_several_bits_needs_all_of_them(void **state)
{
	struct event_format *format;

	assert_int_equal(format_parse("a:b",
				      FORMAT(FORMAT_FIELD("int f", 8, 4, 1),
					     "\"%s\", __print_flags(REC->f, \"|\", { 3, \"AB\" }, "
					     "{ 1, \"A\" }, { 4, \"C\" })"),
				      &format, NULL),
			 0);
	compiles(format, "f & AB", "(f & 1 && f & 2)");
	compiles(format, "f & (C | AB | 8) and f != AB", "((f & 1 && f & 2) || f & 0xc) && f != 3");
	compiles(format, "f & 3", "f & 3");
	event_format_free(format);
}

static void test_a_type_tag_is_no_part_of_the_type(void **state)
{
	struct event_format *format;

	assert_int_equal(
		format_parse(
			SYSCALL_NAME,
			FORMAT(FORMAT_FIELD("const char __attribute__((btf_type_tag(\"user\"))) * "
					    "filename",
					    8, 8, 0)
				       FORMAT_FIELD("char __attribute__((user)) *const "
						    "__attribute__((user)) * argv",
						    16, 8, 0),
			       ""),
			&format, NULL),
		0);
	assert_string_equal(event_format_field(format, "filename", NULL)->c_type, "const char *");
	assert_string_equal(event_format_field(format, "argv", NULL)->c_type, "char *const *");
	event_format_free(format);
}

static void test_comm_and_cpu_are_the_tasks_unless_the_event_has_its_own(void **state)
{
	struct event_format *own;

	assert_int_equal(
		format_parse("a:b", FORMAT(FORMAT_FIELD("int cpu", 8, 4, 1), ""), &own, NULL), 0);
	compiles(own, "cpu == 1 && CPU == 2 && comm == 'a'",
		 "cpu == 1 && CPU == 2 && COMM == \"a\"");
	compiles(event, "cpu == 1 && common_cpu == 2", "CPU == 1 && CPU == 2");
	event_format_free(own);
}

static void test_arguments_are_compared_as_their_c_type(void **state)
{
	compiles(call, "fd < 0", "fd & 0x80000000");
	compiles(call, "offset == -1", "offset == 0xffffffffffffffff");
	compiles(call, "offset > 5", "(!(offset & 0x8000000000000000) && offset >= 6)");
	compiles(call, "fd == 2", "(fd == 2 || (fd > 0xffffffff && !(fd & 0xfffffffd) && fd & 2))");
	compiles(call, "filename ~ \"/etc/*\"", "filename.ustring ~ \"/etc/*\"");
}

static void test_globs_avoid_the_kernels_wrong_shortcuts(void **state)
{
	compiles(event, "comm ~ \"*sh\" || name ~ \"!*a*\"", "COMM ~ \"**sh\" || name ~ \"!**a*\"");
	compiles(event, "path ~ \"7z*\" || path ~ \"*.so\"", "path ~ \"[7]z*\" || path ~ \"*.so\"");
}

static void test_a_number_beyond_the_field_is_never_cut_to_fit(void **state)
{
	compiles(event, "port < 65536", "port <= 65535");
	compiles(event, "sig > -5000000000", "sig >= -2147483648");
	refused(event, "port == 65616", 9, "out of range for 'port'");
	refused(event, "port > -1", 8, "out of range");
	refused(event, "port & 0x10000", 8, "out of range");
	refused(event, "ret == 99999999999999999999", 8, "too large");
}

static void test_a_mistake_gets_its_column_and_the_nearest_name(void **state)
{
	refused(event, "ok == 1 && prot == 1", 12, "no field 'prot'; did you mean 'port'?");
	refused(event, "name == '\xc3\xa9' && x", 16, "no field 'x'");
	refused(event, "sig == SIGKIL", 8, "did you mean 'SIGKILL'?");
	refused(event, "ret == -ENOENTT", 9, "did you mean 'ENOENT'?");
	refused(event, "state == SIGKILL", 10, "`describe` lists its names");
	refused(event, "pid == 1", 1, "common_pid");
	refused(call, "uid == 1000", 1, "`keep` tests it");
	refused(call, "unit == 'a'", 1, "the keys `unit` and `cgroup`");
	refused(event, "sig = 9", 5, "write ==");
	refused(event, "name == bash", 9, "in quotes");
	refused(event, "name == \"bash", 9, "no closing quote");
	refused(event, "(sig == 1", 10, "')'");
	refused(event, "sig == 1)", 9, "closes nothing");
	refused(event, "sig == 1 &&", 12, "the filter ends");
	refused(event, "sig in ()", 9, "expected a value");
	refused(event, "ok && sig == 1", 4, "expected one of");
	refused(event, "", 1, "the filter ends");
}

static void test_what_the_kernel_cannot_run_is_refused_by_name(void **state)
{
	refused(event, "args[0] == 1", 1, "element of 'args'");
	refused(event, "args == 1", 1, "'args', which is an array");
	refused(event, "sig == port", 8, "cannot compare 'sig' with the field 'port'");
	refused(event, "mode & 3 == 1", 10, "cannot compute");
	refused(event, "CPU & 1", 1, "never finds bits");
	refused(event, "sig ~ \"1*\"", 1, "not a string");
	refused(event, "name < \"a\"", 1, "is a string");
	refused(event, "site.ustring == \"a\"", 1, "does not point to a string");
	refused(event, "addr > 1.2.3.4", 8, "takes ==");
	refused(call, "flags & O_RDONLY", 9, "stands for 0");
}

static char *repeat(struct text *text, const char *start, const char *part, size_t count,
		    const char *end)
{
	text_reset(text);
	text_puts(text, start);
	while (count--)
		text_puts(text, part);
	text_puts(text, end);
	return text->data;
}

static void test_limits_are_reached_and_then_named(void **state)
{
	struct text text = { 0 }, expected = { 0 };

	repeat(&text, "", "fd==1||", 584, "fd==123");
	assert_int_equal(text.length, FILTER_KERNEL_MAX);
	compiles(call, text.data, text.data);
	refused(call, repeat(&text, "", "fd==1||", 584, "fd==1234"), 1, "limit is 4095");
	compiles(call, repeat(&text, "dfd in (", "-1,", 9, "-1)"),
		 repeat(&expected, "", "(dfd==0xffffffff||dfd==0xffffffffffffffff)||", 9,
			"(dfd==0xffffffff||dfd==0xffffffffffffffff)"));
	refused(event, repeat(&text, "", "(", 64, "x"), 65, "no field");
	refused(event, repeat(&text, "", "(", 65, "x"), 65, "limit of 64");
	refused(event, repeat(&text, "", "!", 60000, "x"), 65, "limit of 64");
	compiles(event, repeat(&text, "path == \"", "a", 255, "\""), text.data);
	refused(event, repeat(&text, "path == \"", "a", 256, "\""), 9, "limit of 255");
	text_clear(&text);
	text_clear(&expected);
}

static void test_a_name_too_long_for_its_field_gets_a_warning(void **state)
{
	struct error warning;

	assert_false(filter_has_warning(event, "comm == 'systemd-journal'", &warning));
	assert_true(filter_has_warning(event, "comm == 'systemd-journald'", &warning));
	assert_non_null(strstr(warning.message, "at most 15 bytes"));
}

static bool passes(const struct event_format *format, const char *text, const void *raw,
		   size_t size)
{
	struct predicate *predicate;

	assert_int_equal(predicate_new(format, text, &predicate, NULL), 0);
	bool result = predicate_test(predicate, raw, size, &(struct predicate_task){ "bash", 3 });

	predicate_free(predicate);
	return result;
}

static void test_predicates_compare_numbers_as_filters_do(void **state)
{
	const uint64_t raw[8] = { [2] = 0xffffff9c, [5] = UINT64_MAX, [6] = -7 };

	assert_true(passes(call, "dfd == AT_FDCWD and dfd < -99 and dfd >= -100", raw, 64));
	assert_true(passes(call, "fd < 0 and fd == -1 and fd > 5 and offset <= -7", raw, 64));
	assert_true(passes(call, "flags != 0 or not CPU in (1, 2) and dfd & 4", raw, 64));
	assert_false(passes(call, "dfd > -100 or offset > 0 or dfd & 3", raw, 64));
	assert_false(passes(call, "offset < 0", raw, 55));
}

static void test_predicates_speak_the_kernels_dialect_of_globs(void **state)
{
	char raw[96] = { 0 };

	strcpy(raw + 40, "a[b]-c");
	assert_true(passes(event, "comm ~ 'b?s[a-i]' and comm ~ '*a*h' and comm ~ '!sh'", raw, 96));
	assert_true(
		passes(event, "name ~ 'a\\[b[]]*' and name ~ '[!b][*' and path == ''", raw, 96));
	assert_false(passes(event, "comm ~ 'bas' or comm ~ '[^a]*' or comm != 'bash'", raw, 96));
}

static void test_a_predicate_refuses_what_only_the_kernel_can_read(void **state)
{
	struct predicate *predicate;
	struct error err;

	assert_int_equal(predicate_new(call, "filename == 'a'", &predicate, &err), -EINVAL);
	assert_non_null(strstr(err.message, "pointer 'filename'"));
	assert_int_equal(predicate_new(call, "CPU & CPUS{1}", &predicate, &err), -EINVAL);
}

static int parse_formats(void **state)
{
	return format_parse("test:event", EVENT_FORMAT, &event, NULL) ||
	       format_parse(SYSCALL_NAME, SYSCALL_FORMAT, &call, NULL);
}

static int free_formats(void **state)
{
	event_format_free(event);
	event_format_free(call);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_kernels_own_syntax_keeps_its_meaning),
		cmocka_unit_test(test_words_stand_for_operators),
		cmocka_unit_test(test_pasted_text_compiles_or_is_refused_for_its_quotes),
		cmocka_unit_test(test_a_name_selects_the_values_whose_text_it_is),
		cmocka_unit_test(test_a_flag_of_several_bits_needs_all_of_them),
		cmocka_unit_test(test_a_type_tag_is_no_part_of_the_type),
		cmocka_unit_test(test_comm_and_cpu_are_the_tasks_unless_the_event_has_its_own),
		cmocka_unit_test(test_arguments_are_compared_as_their_c_type),
		cmocka_unit_test(test_globs_avoid_the_kernels_wrong_shortcuts),
		cmocka_unit_test(test_a_number_beyond_the_field_is_never_cut_to_fit),
		cmocka_unit_test(test_a_mistake_gets_its_column_and_the_nearest_name),
		cmocka_unit_test(test_what_the_kernel_cannot_run_is_refused_by_name),
		cmocka_unit_test(test_limits_are_reached_and_then_named),
		cmocka_unit_test(test_a_name_too_long_for_its_field_gets_a_warning),
		cmocka_unit_test(test_predicates_compare_numbers_as_filters_do),
		cmocka_unit_test(test_predicates_speak_the_kernels_dialect_of_globs),
		cmocka_unit_test(test_a_predicate_refuses_what_only_the_kernel_can_read),
	};

	return cmocka_run_group_tests(tests, parse_formats, free_formats);
}
