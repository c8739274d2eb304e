#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "config/spec.h"
#include "fake_sysfs.h"
#include "source/pmu.h"

/* Each PMU's part reads TYPE:CONFIG[+CONFIG1]@FIRST_CPU, and a breakpoint ADDRESS/LENGTH:ACCESS. */
static void spell(const struct counter *counter, struct text *out)
{
	const struct perf_event_attr *attr = &counter->attr;

	if (attr->type == PERF_TYPE_BREAKPOINT)
		text_printf(out, " %llx/%llu:%u", attr->bp_addr, attr->bp_len, attr->bp_type);
	else if (!counter->pmu_count)
		text_printf(out, " %u:%llx", attr->type, attr->config);
	for (size_t i = 0; i < counter->pmu_count; i++) {
		const struct evsel_pmu *pmu = &counter->pmus[i];

		text_printf(out, " %" PRIu64 ":%" PRIx64, pmu->type, pmu->config[0]);
		if (pmu->config[1])
			text_printf(out, "+%" PRIx64, pmu->config[1]);
		if (cpuset_count(&pmu->cpus) < CPUSET_MAX)
			text_printf(out, "@%d", cpuset_next(&pmu->cpus, 0));
	}
	text_printf(out, "%s%s%s", attr->exclude_user ? " -u" : "",
		    attr->exclude_kernel ? " -k" : "", counter->is_uncore ? " uncore" : "");
	if (counter->scale > 0)
		text_printf(out, " %g %s", 1 / counter->scale, counter->unit);
}

static void assert_resolves(const char *name, const struct counter_paths *paths, const char *wanted)
{
	CLEANUP(counter_clear) struct counter counter = { 0 };
	CLEANUP(text_clear) struct text text = { 0 };
	struct error err;

	if (counter_resolve(name, paths, &counter, &err) < 0)
		fail_msg("%s", err.message);
	spell(&counter, &text);
	assert_string_equal(text.data + 1, wanted);
}

static void test_generic_names_have_the_numbers_of_perf(void **state)
{
	static const char *const cases[][2] = {
		{ "cycles", "0:0" },
		{ "branch-instructions:u", "0:4 -k" },
		{ "ref-cycles:uk", "0:9" },
		{ "major-faults:k", "1:6 -u" },
		{ "cs", "1:3" },
		{ "L1-dcache-load-misses", "3:10000" },
		{ "LLC-stores", "3:102" },
		{ "node-prefetch-misses", "3:10206" },
		{ "r01c2:u", "4:1c2 -k" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_resolves(cases[i][0],
				&(struct counter_paths){ fake_kallsyms, fake_kallsyms },
				cases[i][1]);
}

static void test_sysfs_gives_terms_aliases_cpus_and_units(void **state)
{
	static const char *const cases[][2] = {
		{ "msr/tsc/", "9:0" },
		{ "cpu_core/event=0x13c, umask=16,edge/k", "4:10004103c@0 -u" },
		{ "cpu_core/mem-loads/:u", "4:1cd+3@0 -k" },
		{ "cpu_core/mem-loads,ldlat=30/", "4:1cd+1e@0" },
		{ "cpu_core/open,umask=2/", "4:201@0" },
		{ "uncore_imc_1/cas_count_read/", "21:304@0 uncore 16384 MiB" },
		{ "uncore_imc/cas_count_read/", "20:304@0 21:304@0 uncore 16384 MiB" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_resolves(cases[i][0], &fake_paths, cases[i][1]);
}

static void test_a_hybrid_processor_has_each_event_for_each_type_of_core(void **state)
{
	assert_resolves("instructions", &fake_paths, "0:a00000001@4 0:400000001@0");
	assert_resolves("LLC-loads", &fake_paths, "3:a00000002@4 3:400000002@0");
	assert_resolves("r3c", &fake_paths, "10:3c@4 4:3c@0");
	assert_resolves("cpu/event=0x3c,umask=0/", &fake_paths, "10:3c@4 4:3c@0");
	assert_resolves("cpu_atom/cycles/", &fake_paths, "0:a00000000@4");
}

static void test_breakpoints_take_addresses_and_kernel_symbols(void **state)
{
	assert_resolves("mem:0x1000", &fake_paths, "1000/4:3");
	assert_resolves("mem:4097/1:w:u", &fake_paths, "1001/1:2 -k");
	assert_resolves("mem:jiffies/8:rw", &fake_paths, "ffffffff81000020/8:3");
	assert_resolves("mem:in_module+0x3/8:x", &fake_paths, "ffffffffc0000053/8:4");
}

static void test_only_what_the_machine_lacks_is_enoent(void **state)
{
	static const struct {
		const char *name, *message;
		int code;
	} cases[] = {
		{ "msrs/tsc/", "did you mean 'msr'", ENOENT },
		{ "msr/tcs/", "did you mean 'tsc'", ENOENT },
		{ "cpu_atom/ldlat=1/", "no term 'ldlat'", ENOENT },
		{ "mem:jiffie", "no symbol 'jiffie'", ENOENT },
		{ "msr//", "write an alias or terms", EINVAL },
		{ "msr/../", "write an alias or terms", EINVAL },
		{ "msr/thermal/", "a level", EOPNOTSUPP },
		{ "cpu_core/far=1/", "outside config", EOPNOTSUPP },
		{ "cpu_core/umask=256/", "its 8 bits", EINVAL },
		{ "cpu_core/umask=-1/", "not a number", EINVAL },
		{ "cpu_core/open/", "',umask=1'", EINVAL },
		{ "cycles:", "no modifier", EINVAL },
		{ "mem:", "a breakpoint is", EINVAL },
		{ "mem:0x10:q", "a breakpoint is", EINVAL },
		{ "mem:0x10/3", "1, 2, 4 or 8", EINVAL },
		{ "mem:0x10:wx", "not on both", EINVAL },
		{ "mem:twice", "several symbols", EINVAL },
		{ "mem:hidden", "CAP_SYSLOG", EACCES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(counter_clear) struct counter counter = { 0 };
		struct error err = { "" };

		if (counter_resolve(cases[i].name, &fake_paths, &counter, &err) != -cases[i].code ||
		    !strstr(err.message, cases[i].message))
			fail_msg("%s gives '%s'", cases[i].name, err.message);
	}
}

static void test_names_of_tracepoints_stay_theirs(void **state)
{
	static const char *const names[] = { "read",     "sched/sched_switch",  "msr:read_msr",
					     "cycles_x", "uprobe:/usr/bin/a:f", "../../x",
					     "/a/b/" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_false(counter_classify(names[i], NULL));
}

static void test_a_list_of_events_is_not_split_between_slashes(void **state)
{
	static const char *const wanted[] = { "a/b",     "c/d",  "cpu/x=1, y=2/u",
					      "mem:8/4", "m/t/", "e/f" };
	struct spec *spec = spec_new("a", NULL, 0);

	assert_int_equal(
		spec_set(spec, "event", "a/b,c/d cpu/x=1, y=2/u,mem:8/4,m/t/, e/f", 1, NULL), 0);
	assert_int_equal(spec->events.count, ARRAY_SIZE(wanted));
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		assert_string_equal(spec->events.items[i], wanted[i]);
	spec_free(spec);
}

static void test_aliases_are_listed_without_their_scales_and_units(void **state)
{
	CLEANUP(strv_clear) struct strv names = { 0 };

	assert_int_equal(pmu_list_aliases(fake_pmus, &names), 0);
	assert_int_equal(names.count, 6);
	assert_true(strv_contains(&names, "uncore_imc_1/cas_count_read/"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_generic_names_have_the_numbers_of_perf),
		cmocka_unit_test(test_sysfs_gives_terms_aliases_cpus_and_units),
		cmocka_unit_test(test_a_hybrid_processor_has_each_event_for_each_type_of_core),
		cmocka_unit_test(test_breakpoints_take_addresses_and_kernel_symbols),
		cmocka_unit_test(test_only_what_the_machine_lacks_is_enoent),
		cmocka_unit_test(test_names_of_tracepoints_stay_theirs),
		cmocka_unit_test(test_a_list_of_events_is_not_split_between_slashes),
		cmocka_unit_test(test_aliases_are_listed_without_their_scales_and_units),
	};

	fake_sysfs_make();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
