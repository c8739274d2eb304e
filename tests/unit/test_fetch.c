/* What `fetch` compiles to, and what becomes of a probe's records. tests/guest runs the probes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fnmatch.h>

#include "base/cleanup.h"
#include "fetch/plan.h"
#include "formats.h"
#include "source/probe_format.h"

static const struct fetch_parameter parameters[] = { { "a", "%a", 8, false },
						     { "n", "%n", 4, true } };
static const struct fetch_target program = { "usdt:test", .is_user = true, .parameters = parameters,
					     .parameter_count = 2 };
static const struct fetch_target untyped = { "kprobe:test", .parameters = parameters,
					     .parameter_count = 2 };
static const struct fetch_target sync_call = { "kprobe:test", .function = "vfs_fsync_range" };

static struct fetch_plan *plan;
static struct event_format *format;
static struct error err;
static char raw[8192];
static size_t raw_size;

static int forget(void **state)
{
	fetch_plan_free(TAKE(plan));
	event_format_free(TAKE(format));
	return 0;
}

static void need_types(void)
{
	if (kernel_types_load(NULL, &err))
		return;
	print_message("%s\n", err.message);
	skip();
}

static int try_compile(const struct fetch_target *target, const char *text)
{
	forget(NULL);
	return fetch_compile(target, &(struct strv){ (char **)&text, 1 }, &plan, &err);
}

static void compile(const struct fetch_target *target, const char *text)
{
	if (try_compile(target, text) < 0 ||
	    probe_format_predict(target->event, false, fetch_plan_arguments(plan), &format, &err) <
		    0 ||
	    fetch_plan_bind(plan, format, &err) < 0)
		fail_msg("%s: %s", text, err.message);
	memset(raw, 0, sizeof(raw));
	raw_size = plan->fixed_size;
}

static void compiles(const char *text, const char *expected)
{
	compile(&program, text);
	assert_string_equal(fetch_plan_arguments(plan), expected);
}

static void refused(const struct fetch_target *target, const char *text, const char *cause)
{
	assert_int_equal(try_compile(target, text), -EINVAL);
	if (!strstr(err.message, cause))
		fail_msg("%s: %s", text, err.message);
}

static void pushes(const char *filter, const char *expected, bool is_exact)
{
	CLEANUP(freep) char *compiled = NULL;

	assert_int_equal(fetch_plan_filter(plan, filter, &compiled, &err), 0);
	assert_string_equal(compiled ?: "", expected);
	assert_int_equal(fetch_plan_may_reject(plan), !is_exact);
}

static void set_number(int argument, uint64_t value)
{
	const struct field *field = plan->arguments[argument].field;

	bits_store(raw + field->offset, field->size, value);
}

/* Says that a string of this length starts here, as the kernel does for one that it cannot read. */
static void set_length(int argument, size_t length)
{
	set_number(argument, length << 16 | raw_size);
}

static void set_string(int argument, const char *text)
{
	set_length(argument, strlen(text) + 1);
	raw_size = stpcpy(raw + raw_size, text) + 1 - raw;
}

/* Returns "null", or the string, with a "+" after it if it is cut. */
static const char *string_in(const struct sample *sample, const char *name)
{
	const struct field *field = event_format_field(format, name, NULL);
	static char text[sizeof(raw)];
	const void *bytes;
	size_t length;

	if (field_is_null(field, sample->raw, sample->raw_size))
		return "null";
	assert_true(field_read_bytes(field, sample->raw, sample->raw_size, &bytes, &length));
	snprintf(text, sizeof(text), "%.*s%s", (int)length, (const char *)bytes,
		 field_is_cut(field, sample->raw, sample->raw_size) ? "+" : "");
	return text;
}

static struct sample rewritten(void)
{
	struct sample sample = { .raw = raw, .raw_size = raw_size };

	assert_true(fetch_plan_rewrite(plan, &sample));
	return sample;
}

static void test_casts_and_pointers_need_no_types(void **state)
{
	compiles("a, n", "__0=%a:u64 __1=%n:s32");
	compiles("(unsigned short) a as low, (long)n,", "__0=%a:u16 __1=%n:s32");
	compiles("str(a)", "__0=+0(%a):string __1=$comm:string");
	compiles("str(((char **)a)[2])", "__0=+0(+16(%a)):string __1=$comm:string");
	compiles("((int *)a)[-1]", "__0=-4(%a):string __1=-4(%a):s32 __2=$comm:string");
	compiles("ipv4(n)", "__0=%n:u32");
	compiles("ipv6(a)", "__0=+0(%a):string __1=+0(%a):u64 __2=+8(%a):u64 __3=$comm:string");
}

static void test_mistakes_are_named(void **state)
{
	refused(&program, "a, b", "fetch: in 'b': usdt:test has no parameter 'b'");
	refused(&program, "a, (int)a", "another item is called 'a'");
	refused(&program, "a + 8", "cannot compute");
	refused(&program, "a n", "expected 'as NAME' or a comma before 'n'");
	refused(&program, "str(a", "expected ')' at its end");
	refused(&program, "str(n)", "str() cannot take 's32'");
	refused(&program, "hex(a)", "the functions are");
	refused(&program, "*a", "'u64' is not a pointer");
	refused(&program, "(int *)n", "too small to be a pointer");
	refused(&program, "a->next", "needs types");
	refused(&program, "ret", "until = return");
	refused(&program, "a as common_pid", "are the kernel's");
	refused(&program, "((((((((((((((((a))))))))))))))))", "limit of 16");
	refused(&program, "&((int *)a)[1]", "cannot record it");
	refused(&program, "((long ********)a)[999][999][999][999][999][999][999][999]",
		"limit of 63 characters");
	need_types();
	refused(&sync_call, "file.f_flags", "write -> in place of .");
	refused(&sync_call, "file->f_path->dentry", "write . in place of ->");
	refused(&sync_call, "file->f_path", "take a member; it has mnt, dentry");
	refused(&sync_call, "path(datasync)", "path() takes a struct file");
	refused(&sync_call, "(struct fiel *)file", "no type 'struct fiel'");
	refused(&sync_call, "fiel", "did you mean 'file'? It has file, start, end, datasync");
}

static void test_the_kernel_runs_what_it_can_of_a_filter(void **state)
{
	compile(&program, "n, (__be16)a as port, str(a) as s, str(*(char **)a) as deep");
	pushes("n < 0 and port == 80 and comm == 'x'", "__0 < 0 && __1 == 20480 && COMM == \"x\"",
	       true);
	pushes("n == 1 and port < 1024", "__0 == 1", false);
	pushes("n == 1 or port < 1024", "", false);
	pushes("not (n == 1 or port < 1024)", "!(__0 == 1)", false);
	pushes("not (n == 1 and port < 1024)", "", false);
	pushes("deep ~ 'a*'", "__3 ~ \"a*\"", false);
	pushes("deep !~ 'a*'", "", false);
	pushes("s !~ 'a*'", "!(__2 ~ \"a*\" && __2~\"*\")", false);
	pushes("s == ''", "__2 == \"\" || !(__2~\"*\")", false);
}

static void test_strings_that_the_kernel_could_not_read_are_null(void **state)
{
	static const char *const three = "str(a) as x, str(a) as y, str(a) as z";
	struct sample sample;

	compile(&untyped, three);
	set_length(0, 0);
	set_length(1, strlen("abc comm "));
	set_string(2, "abc");
	set_string(plan->comm, "comm");
	sample = rewritten();
	assert_string_equal(string_in(&sample, "x"), "null");
	assert_string_equal(string_in(&sample, "y"), "null");
	assert_string_equal(string_in(&sample, "z"), "abc");

	/* A spare byte shows that x is empty. */
	set_length(plan->spare, 1);
	sample = rewritten();
	assert_string_equal(string_in(&sample, "x"), "");
	assert_string_equal(string_in(&sample, "y"), "null");

	compile(&untyped, three);
	set_string(0, "whole");
	set_string(1, "grown");
	sample = rewritten();
	assert_string_equal(string_in(&sample, "x"), "whole");
	assert_string_equal(string_in(&sample, "y"), "grown+");
}

/* A filter may rely on the first three. */
static const struct {
	uint32_t minor;
	const char *root, *point;
} mounts[] = {
	{ 1, "", "" },         { 2, "", "/run" },       { 3, "/a", "/dev" },
	{ 4, "", "/b/b/b/b" }, { 5, "", "/a/run/new" }, { 1, "/b", "/a/run/bound" },
};

static void write_mounts(FILE *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++)
		fprintf(file, "%zu 1 0:%u %s %s rw\n", i + 10, mounts[i].minor,
			*mounts[i].root ? mounts[i].root : "/",
			*mounts[i].point ? mounts[i].point : "/");
	assert_int_equal(fflush(file), 0);
}

static char *put_random_path(char *out, unsigned max_depth)
{
	static const char *const names[] = { "/a", "/a", "/b", "/run", "/dev" };

	*out = '\0';
	for (long depth = random() % (max_depth + 1); depth; depth--)
		out = stpcpy(out, names[random() % ARRAY_SIZE(names)]);
	return out;
}

/* Fills the record as the kernel would for a file below that mount's root. */
static void set_file(const struct path_arguments *path, size_t mount, const char *below)
{
	char within[256], *slash;

	snprintf(within, sizeof(within), "%s%s", mounts[mount].root, below);
	raw_size = plan->fixed_size;
	set_string(path->mount_root_name, *mounts[mount].root ? mounts[mount].root + 1 : "/");
	for (int level = 0; level < path->levels; level++) {
		set_string(path->names + level, (slash = strrchr(within, '/')) ? slash + 1 : "/");
		*(slash ?: within) = '\0';
	}
	set_string(plan->comm, "comm");
	set_number(path->top, *within ? 7 : 0);
	set_number(path->device, mounts[mount].minor);
	set_number(path->mount_id, mount + 10);
}

/* The kernel's filter is run here by the daemon's evaluator, which tests/system holds to it. */
static void test_no_filter_on_a_path_drops_a_match(void **state)
{
	static const char *const endings[] = { "/*", "/*", "*", "/?", "", "/*/b", "/*a" };
	char name[] = "/tmp/mountinfo-XXXXXX", glob[128], filter[160], below[128], full[256];
	unsigned rejected = 0, matches = 0, cut = 0;

	need_types();

	CLEANUP(fclosep) FILE *file = fdopen(mkstemp(name), "w");

	write_mounts(file);
	mount_table_file = name;
	compile(&sync_call, "path(file)");
	unlink(name);
	srandom(1);
	for (int round = 0; round < 400; round++) {
		CLEANUP(freep) char *compiled = NULL;
		struct predicate *kernel = NULL;
		bool is_negated = round & 1;

		stpcpy(put_random_path(glob, 3), endings[random() % ARRAY_SIZE(endings)]);
		snprintf(filter, sizeof(filter), "path %s~ '%s'", is_negated ? "!" : "", glob);
		assert_int_equal(fetch_plan_filter(plan, filter, &compiled, &err), 0);
		if (compiled && predicate_new(format, compiled, &kernel, &err) < 0)
			fail_msg("%s: %s", compiled, err.message);
		for (int i = 0; i < 200; i++) {
			size_t mount = random() % ARRAY_SIZE(mounts);

			put_random_path(below, i & 1 ? 3 : 11);
			snprintf(full, sizeof(full), "%s%s", mounts[mount].point,
				 *below || *mounts[mount].point ? below : "/");
			set_file(&plan->outputs[plan->output_count - 1].path, mount, below);

			struct sample sample = { .raw = raw, .raw_size = raw_size };
			bool is_match = (fnmatch(glob, full, 0) == 0) != is_negated;
			bool in_kernel = !kernel || predicate_test(kernel, raw, raw_size,
								   &(struct predicate_task){ 0 });
			bool in_daemon = fetch_plan_rewrite(plan, &sample);
			bool is_cut = starts_with(string_in(&sample, "path"), PATH_ELLIPSIS);

			if (!is_cut)
				assert_string_equal(string_in(&sample, "path"), full);
			if (is_match ? !in_kernel || !in_daemon : in_daemon && !is_cut)
				fail_msg("%s on %s: %d in the kernel (%s), %d in the daemon",
					 filter, full, in_kernel, compiled, in_daemon);
			matches += is_match;
			rejected += !in_kernel;
			cut += is_cut;
		}
		predicate_free(kernel);
	}
	assert_true(matches > 10000 && rejected > 10000 && cut > 1000);
}

static bool find_enumerator(const char *event, struct span name, uint64_t *ret)
{
	return kernel_types_enumerator(kernel_types_load(NULL, NULL), name, ret);
}

static void test_btf_resolves_the_names_in_a_print_line(void **state)
{
	static const char text[] =
		FORMAT(FORMAT_FIELD("int type", 8, 4, 1),
		       "\"%s\", __print_symbolic(REC->type, { PIDTYPE_TGID, \"tgid\" }, "
		       "{ NO_SUCH_NAME, \"other\" }, { 1 << PIDTYPE_PGID, \"four\" })");

	need_types();
	assert_int_equal(format_parse_with("a:b", text, find_enumerator, &format, &err), 0);

	const struct value_names *names = &event_format_field(format, "type", NULL)->names;

	assert_int_equal(names->count, 2);
	assert_string_equal(value_names_find(names, 1)->name, "tgid");
	assert_string_equal(value_names_find(names, 4)->name, "four");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_casts_and_pointers_need_no_types, forget),
		cmocka_unit_test_teardown(test_mistakes_are_named, forget),
		cmocka_unit_test_teardown(test_the_kernel_runs_what_it_can_of_a_filter, forget),
		cmocka_unit_test_teardown(test_strings_that_the_kernel_could_not_read_are_null,
					  forget),
		cmocka_unit_test_teardown(test_no_filter_on_a_path_drops_a_match, forget),
		cmocka_unit_test_teardown(test_btf_resolves_the_names_in_a_print_line, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
