/* The config's grammar, its units and its errors. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "base/clock.h"
#include "config/config.h"
#include "config/keys.h"
#include "source/source.h"

#define HEAD "[subscription a]\nevent = x\n"

static struct config *parse(const char *text)
{
	struct config *config = config_new();

	config_parse(config, "f", text, strlen(text));
	return config;
}

static void test_every_way_of_saving_reads_like_the_clean_one(void **state)
{
	static const char *const variants[] = {
		"\xef\xbb\xbf[subscription a]\r\nevent = x, y\r\nfilter = c == \"a "
		";#b\"\r\noptional = yes\r\n",
		"[subscription a]\revent = x, y\rfilter = c == \"a ;#b\"\roptional = yes",
		"# c\n\n  [ SUBSCRIPTION \"a\" ]\n\t; c \\\n\tEvent=x y\t\n FILTER = 'c == \"a "
		";#b\"'\nOptional = TRUE",
		"[subscription a]\nevent = \"x\"\nevent = y,\nfilter = \"c == \\\"a "
		";#b\\\"\"\noptional = \"Yes\"\n",
		"[subscription a]\nevent = x, \\\n# between\n  y\nfilter = c \\\n  == \"a "
		";#b\"\noptional\xc2\xa0= on\n",
		"[subscription a] # [c]\nevent = x ; it's\nevent = 'y'\t#c\nfilter = c == \"a "
		";#b\" "
		"# \"c\"\noptional = yes\xc2\xa0# no\n",
		"[subscription a];c\nevent = x, \\\n y # c\nfilter = \"c == \\\"a ;#b\\\"\" ; c\n"
		"optional = yes",
		"[subscription a]\nevent = x y\nfilter = \"c == \"a ;#b\"\"\noptional = yes",
	};
	struct config *clean =
		parse("[subscription a]\nevent = x, y\nfilter = c == \"a ;#b\"\noptional = yes\n");

	assert_string_equal(clean->entries[0].spec->filter, "c == \"a ;#b\"");
	for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
		struct config *config = parse(variants[i]);

		if (config->error_count)
			fail_msg("variant %zu: %s", i, config->errors.items[0]);
		assert_string_equal(config->entries[0].spec->name, "a");
		if (!spec_equal(config->entries[0].spec, clean->entries[0].spec))
			fail_msg("variant %zu differs", i);
		config_free(config);
	}
	config_free(clean);
}

static void test_each_mistake_gives_one_error_with_line_and_cause(void **state)
{
	static const char *const cases[][3] = {
		{ "event = x\nfilter = y", "f:1: ", "in no section" },
		{ "[subscripton a]\nevent = x", "f:1: ", "did you mean 'subscription'" },
		{ "[subscription]", "f:1: ", "needs a name" },
		{ "[subscription a.b]", "f:1: ", "cannot be a name" },
		{ "[subscription a\nevent = x", "f:1: ", "]" },
		{ "\n[subscription a]", "f:2: ", "has no event" },
		{ HEAD HEAD, "f:3: ", "already defined at f:1" },
		{ "[daemon]\n[daemon]", "f:2: ", "already given" },
		{ "[daemon]\nmax_clients = 0", "f:2: ", "max_clients" },
		{ HEAD "max_clients = 1", "f:3: ", "belongs in [daemon]" },
		{ HEAD "just words", "f:3: ", "=" },
		{ HEAD "buffer = 1M\nbuffer = 2M", "f:4: ", "already given on line 3" },
		{ HEAD "buffer = 1M# big", "f:3: ", "starts after a space" },
		{ HEAD "fields = a; b", "f:3: ", "a list takes commas" },
		{ HEAD "buffer = # big", "f:3: ", "no value" },
		{ HEAD "fields = a, # first \\\n b", "f:3: ", "a line of its own" },
		{ "[daemon] max_clients = 1", "f:1: ", "a line of its own" },
		{ HEAD "context = x", "f:3: ", "not one of process, cmdline, cgroup" },
		{ HEAD "filter =", "f:3: ", "no value" },
		{ HEAD "optional = maybe", "f:3: ", "neither yes nor no" },
		{ HEAD "context = proces", "f:3: ", "did you mean 'process'" },
		{ HEAD "cpus = 3-1", "f:3: ", "list of CPUs" },
		{ HEAD "by = comm", "f:3: ", "needs interval" },
		{ HEAD "until = y", "f:3: ", "needs match" },
		{ HEAD "pid = 1\nunit = u", "f:4: ", "one scope" },
		{ HEAD "frequency = 99", "f:3: ", "only to cpu-clock" },
		{ HEAD "redact = x", "f:3: ", "context = cmdline" },
		{ "[subscription a]\nevent = cpu-clock", "f:2: ", "needs frequency" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *config = parse(cases[i][0]);
		struct error err = { "no error" };

		if (!config->error_count && source_check_spec(config->entries[0].spec, &err) < 0)
			config->error_count++;

		const char *message = config->errors.count ? config->errors.items[0] : err.message;

		if (config->error_count != 1 || strstr(message, cases[i][1]) != message ||
		    !strstr(message, cases[i][2]))
			fail_msg("%s: %zu errors, first: %s", cases[i][0], config->error_count,
				 message);
		config_free(config);
	}
}

static void test_what_may_be_part_of_a_value_is_no_comment(void **state)
{
	struct config *config = parse("[daemon]\nmax_clients = 100  # why\n" HEAD
				      "context = cmdline\nredact = a # b\ncgroup = /a #1\n"
				      "[subscription b]\nevent = x\ncgroup = /b # why\n");

	assert_int_equal(config->error_count, 0);
	assert_int_equal(config->max_clients, 100);
	assert_string_equal(config->entries[0].spec->redact.items[0], "a # b");
	assert_string_equal(config->entries[0].spec->cgroup, "/a #1");
	assert_string_equal(config->entries[1].spec->cgroup, "/b");
	config_free(config);
}

static void test_sizes_and_times_take_their_units(void **state)
{
	static const struct {
		enum key_type type;
		const char *text;
		uint64_t value; /* 0 for an error */
	} cases[] = {
		{ KEY_BYTES, "64K", 64 * KIB },
		{ KEY_BYTES, "4 MiB", 4 * MIB },
		{ KEY_BYTES, "1.5m", 1536 * KIB },
		{ KEY_BYTES, "8193", 8193 },
		{ KEY_BYTES, "4 bananas", 0 },
		{ KEY_BYTES, "-1", 0 },
		{ KEY_BYTES, "18446744073709551617", 0 },
		{ KEY_BYTES, "17179869185G", 0 },
		{ KEY_NANOSECONDS, "500us", 500 * NS_PER_US },
		{ KEY_NANOSECONDS, "10ms", 10 * NS_PER_MS },
		{ KEY_NANOSECONDS, "1m", 60 * NS_PER_S },
		{ KEY_NANOSECONDS, "2 h", 7200 * NS_PER_S },
		{ KEY_NANOSECONDS, "10", 0 },
		{ KEY_COUNT, "1000", 1000 },
		{ KEY_COUNT, "12x", 0 },
		{ KEY_COUNT, "1.5", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct key key = { "k", cases[i].type, .min = 1, .max = UINT64_C(1) << 50 };
		uint64_t value = 0;

		int r = key_set(&key, &value, cases[i].text, NULL);
		if ((r < 0) != !cases[i].value || (r == 0 && value != cases[i].value))
			fail_msg("%s gives %d and %ju", cases[i].text, r, (uintmax_t)value);
	}
}

static void test_errors_past_the_limit_are_counted_and_not_kept(void **state)
{
	char text[4096] = "[daemon]\n", *end = strchr(text, '\0');

	for (int i = 0; i < 500; i++)
		end = stpcpy(end, "x = 1\n");

	struct config *config = parse(text);

	assert_int_equal(config->error_count, 500);
	assert_int_equal(config->errors.count, CONFIG_ERRORS_MAX + 1);
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_way_of_saving_reads_like_the_clean_one),
		cmocka_unit_test(test_each_mistake_gives_one_error_with_line_and_cause),
		cmocka_unit_test(test_what_may_be_part_of_a_value_is_no_comment),
		cmocka_unit_test(test_sizes_and_times_take_their_units),
		cmocka_unit_test(test_errors_past_the_limit_are_counted_and_not_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
