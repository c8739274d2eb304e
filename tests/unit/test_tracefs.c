/* Finding tracefs and tracepoints, in trees that the tests make in a directory of their own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "formats.h"
#include "source/tracefs.h"

static char directory[] = "/tmp/test_tracefs.XXXXXX";

static void make_file(const char *path, const char *content)
{
	CLEANUP(freep) char *parent = strdup(path);

	for (char *slash = parent; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(parent, 0755);
	}
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(content, file);
	fclose(file);
}

static void assert_mentions(const struct error *err, const char *part)
{
	if (!strstr(err->message, part))
		fail_msg("'%s' is not in: %s", part, err->message);
}

static void expect_found(const char *first, const char *second, const char *expected)
{
	struct tracefs *tracefs;

	assert_int_equal(
		tracefs_search((const char *[]){ first, second, NULL }, false, &tracefs, NULL), 0);
	assert_string_equal(tracefs_path(tracefs), expected);
	tracefs_free(tracefs);
}

static void test_tracefs_is_found_in_either_place_or_the_error_names_both(void **state)
{
	struct tracefs *tracefs;
	struct error err;

	mkdir("empty", 0755);
	expect_found("tree", "absent", "tree");
	expect_found("empty", "tree", "tree");
	assert_int_equal(
		tracefs_search((const char *[]){ "empty", "absent", NULL }, false, &tracefs, &err),
		-ENODEV);
	assert_mentions(&err, "empty: not mounted; absent: not mounted");
	assert_mentions(&err, "mount -t tracefs");
	assert_int_equal(tracefs_open("empty", &tracefs, &err), -ENODEV);
	assert_mentions(&err, "empty has no events directory");
}

static void expect_match(struct tracefs *tracefs, const char *pattern, const char *expected)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	CLEANUP(text_clear) struct text joined = { 0 };

	assert_int_equal(tracefs_match(tracefs, pattern, &names, NULL), 0);
	STRV_EACH(name, &names)
		text_printf(&joined, "%s%s", joined.length ? " " : "", name);
	assert_string_equal(joined.data, expected);
}

static void test_every_spelling_of_a_name_or_a_glob_matches(void **state)
{
	expect_match(*state, "disk:read", "disk:read");
	expect_match(*state, "disk/read", "disk:read");
	expect_match(*state, "receive", "net:receive");
	expect_match(*state, "re*", "disk:read net:receive");
	expect_match(*state, "*",
		     "disk:flush disk:read net:flush net:receive syscalls:sys_enter_close");
	expect_match(*state, "ftrace:function", "ftrace:function");
}

static void expect_failure(struct tracefs *tracefs, const char *pattern, int code, const char *part)
{
	struct strv names = { 0 };
	struct error err;

	assert_int_equal(tracefs_match(tracefs, pattern, &names, &err), code);
	assert_int_equal(names.count, 0);
	assert_mentions(&err, part);
}

static void test_a_wrong_name_gets_the_nearest_right_one(void **state)
{
	expect_failure(*state, "net:recieve", -ENOENT, "did you mean 'net:receive'?");
	expect_failure(*state, "disk:receive", -ENOENT, "did you mean 'net:receive'?");
	expect_failure(*state, "disc:*", -ENOENT, "did you mean 'disk:*'?");
	expect_failure(*state, "close", -ENOENT, "did you mean 'syscalls:sys_enter_close'?");
	expect_failure(*state, "vfs_read", -ENOENT, "`tracepointctl list` shows");
	expect_failure(*state, "dead", -ENOENT, "`tracepointctl list` shows");
	expect_failure(*state, "flush", -EINVAL, "disk:flush or net:flush");
	expect_failure(*state, "ftrace:*", -ENOENT, "globs leave out");
	expect_failure(*state, "disk:enable", -ENOENT, "no such tracepoint");
	expect_failure(*state, "disk:../net/flush", -ENOENT, "no such tracepoint");
}

static void test_an_event_that_perf_never_gets_is_refused(void **state)
{
	expect_failure(*state, "ftrace:print", -EOPNOTSUPP, "trace_marker");
	expect_failure(*state, "print", -EOPNOTSUPP, "trace_marker");
	expect_failure(*state, "net:probe", -EOPNOTSUPP, "event probe");
	expect_match(*state, "net:*", "net:flush net:receive");
}

static void test_a_format_needs_no_id_file_and_a_bad_one_is_named(void **state)
{
	struct event_format *format;
	struct error err;

	assert_int_equal(tracefs_load(*state, "disk:read", &format, &err), 0);
	assert_int_equal(format->id, 7);
	assert_string_equal(event_format_field(format, "why", NULL)->names.labels[0].name, "idle");
	event_format_free(format);
	assert_int_equal(tracefs_load(*state, "disk:flush", &format, &err), -EBADMSG);
	assert_mentions(&err, "disk:flush: field 3 is malformed");
	assert_int_equal(tracefs_load(*state, "net:flush", &format, &err), -EBADMSG);
	assert_int_equal(tracefs_load(*state, "net:gone", &format, &err), -ENOENT);
}

static int make_tree(void **state)
{
	if (!mkdtemp(directory) || chdir(directory) < 0)
		return -1;
	make_file("tree/printk_formats", "0x10 : \"idle\"\n");
	make_file("tree/events/enable", "");
	make_file("tree/events/disk/enable", "");
	make_file("tree/events/disk/read/format", EVENT_FORMAT);
	make_file("tree/events/disk/flush/format", FORMAT(FORMAT_FIELD("int a", 70000, 4, 1), ""));
	make_file("tree/events/net/flush/format", "");
	make_file("tree/events/net/receive/format", EVENT_FORMAT);
	make_file("tree/events/ftrace/print/format", EVENT_FORMAT);
	make_file("tree/events/ftrace/function/format", EVENT_FORMAT);
	make_file("tree/events/syscalls/sys_enter_close/format", EVENT_FORMAT);
	make_file("tree/events/net/probe/format", EVENT_FORMAT);
	make_file("tree/dynamic_events", "p:net/receive f\ne:net/probe disk.read\n");
	return tracefs_open("tree", (struct tracefs **)state, NULL);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static int remove_tree(void **state)
{
	tracefs_free(*state);
	return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_tracefs_is_found_in_either_place_or_the_error_names_both),
		cmocka_unit_test(test_every_spelling_of_a_name_or_a_glob_matches),
		cmocka_unit_test(test_a_wrong_name_gets_the_nearest_right_one),
		cmocka_unit_test(test_an_event_that_perf_never_gets_is_refused),
		cmocka_unit_test(test_a_format_needs_no_id_file_and_a_bad_one_is_named),
	};

	return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
