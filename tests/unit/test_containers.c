#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_pick.h"
#include "base/text.h"
#include "process/cgroup_names.h"
#include "process/cgroups.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

/* Returns the value at /a/b; with an id, in the element that has it. */
static const char *pick(const char *json, const char *id)
{
	static struct json_pick picks[] = { { .path = "/id" }, { .path = "/a/b" } };
	CLEANUP(fclosep) FILE *file = fmemopen((void *)json, strlen(json), "r");

	if (id ? json_pick_element(file, id, picks, 2) : json_pick_object(file, picks, 2))
		return picks[1].value;
	assert_string_equal(picks[1].value, "");
	return "refused";
}

static void test_only_the_string_at_the_path_is_picked(void **state)
{
	static const char *const cases[][2] = {
		{ " {\r\n\"x\" : [1, -2.5e+3, true, null, {}, []], \"a\": {\"b\": \"web\"}}",
		  "web" },
		{ "{\"a\":{\"b\":\"\\u0077\\/\\\"\\\\\"}}", "w/\"\\" },
		{ "{\"env\":\"\\\"},\\\"a\\\":{\\\"b\\\":\\\"forged\\\"\"}", "" },
		{ "{\"a/b\":\"forged\"}", "" },
		{ "{\"x\":{\"a\":{\"b\":\"deeper\"}},\"b\":\"shallower\"}", "" },
		{ "{\"\\u00e9\":{\"a\":{\"b\":\"deeper\"}}}", "" },
		{ "{\"a\":{\"b\":[\"listed\"]}}", "" },
		{ "{\"a\":{\"b\":\"line\\nbreak\"}}", "" },
		{ "{\"a\":{\"b\":\"cut\\u0000here\"}}", "" },
		{ "{\"a\":{\"b\":\"half written\"},\"x\":\"", "refused" },
		{ "{\"a\":{\"b\":\"web\"},}", "refused" },
		{ "[]", "refused" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(pick(cases[i][0], NULL), cases[i][1]);
}

static void test_an_element_takes_nothing_from_its_neighbours(void **state)
{
	const char *list = "[{\"id\":\"1\",\"a\":{\"b\":\"one\"}}, {\"id\":\"2\"},"
			   " {\"a\":{\"b\":\"three\"},\"id\":\"3\"}]";

	assert_string_equal(pick(list, "1"), "one");
	assert_string_equal(pick(list, "2"), "");
	assert_string_equal(pick(list, "3"), "three");
	assert_string_equal(pick(list, "4"), "refused");
}

static void test_each_limit_holds_to_the_byte(void **state)
{
	CLEANUP(text_clear) struct text json = { 0 };

	for (int over = 0; over <= 1; over++) {
		text_reset(&json);
		text_printf(&json, "{\"a\":{\"b\":\"%0*d\"}}",
			    (int)JSON_PICK_VALUE_MAX_BYTES + over, 0);
		assert_int_equal(strlen(pick(json.data, NULL)),
				 over ? 0 : JSON_PICK_VALUE_MAX_BYTES);

		text_reset(&json);
		text_printf(&json, "%*s", (int)JSON_PICK_FILE_MAX_BYTES + over,
			    "{\"a\":{\"b\":\"x\"}}");
		assert_string_equal(pick(json.data, NULL), over ? "refused" : "x");

		text_reset(&json);
		for (int depth = 0; depth < JSON_PICK_DEPTH_MAX + over; depth++)
			text_printf(&json, "{\"%064d\":", 0);
		for (int depth = 0; depth < JSON_PICK_DEPTH_MAX + over; depth++)
			text_puts(&json, depth ? "}" : "1}");
		assert_string_equal(pick(json.data, NULL), over ? "refused" : "");
	}
}

static void test_names_belong_to_the_outermost_container_or_else_the_pod(void **state)
{
	static const char *const cases[][2] = {
		{ "/docker/" ID, "" },
		{ "/machine.slice/libpod-" ID ".scope", "/container" },
		{ "/docker/" ID, "/system.slice/docker-" OTHER_ID ".scope" },
		{ "/lxc.payload.box", "/kubepods/pod1/" ID },
		{ "/kubepods.slice/kubepods-pod1.slice/crio-conmon-" ID ".scope", "" },
		{ "", "/system.slice/cron.service" },
	};
	char path[256];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(path, sizeof(path), "%s%s", cases[i][0], cases[i][1]);
		assert_int_equal(cgroup_name_container_length(path), strlen(cases[i][0]));
	}
}

static const char *name_of(struct cgroups *cgroups, uint64_t id)
{
	const struct cgroup *cgroup = cgroups_update_names(cgroups, cgroups_find(cgroups, id));

	return cgroup_container_names(cgroup)->container_name ?: "none";
}

static void test_cgroups_share_names_with_their_own_run_of_a_container(void **state)
{
	struct cgroups cgroups = { 0 };
	struct container *first = cgroups_add(&cgroups, 1, "/docker/" ID);
	const struct cgroup *kept = ref_share(cgroups_find(&cgroups, 1));

	container_set_names(first, &(struct container_names){ .container_name = strdup("old") });
	assert_ptr_equal(cgroups_add(&cgroups, 2, "/docker/" ID "/inner"), first);
	cgroups_add(&cgroups, 3, "/elsewhere/" ID);
	container_set_names(cgroups_add(&cgroups, 4, "/docker/" ID),
			    &(struct container_names){ .container_name = strdup("new") });
	cgroups_add(&cgroups, 5, "/docker/" ID "/inner");

	static const char *const names[] = { "old", "old", "none", "new", "new" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(name_of(&cgroups, i + 1), names[i]);
	assert_null(cgroup_container_names(kept)->container_name);
	ref_drop(kept);
	for (int sweeps = 0; sweeps < 3; sweeps++)
		cgroups_sweep(&cgroups);
	assert_null(cgroups.containers);
	assert_int_equal(cgroups.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_string_at_the_path_is_picked),
		cmocka_unit_test(test_an_element_takes_nothing_from_its_neighbours),
		cmocka_unit_test(test_each_limit_holds_to_the_byte),
		cmocka_unit_test(test_names_belong_to_the_outermost_container_or_else_the_pod),
		cmocka_unit_test(test_cgroups_share_names_with_their_own_run_of_a_container),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
