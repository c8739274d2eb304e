#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "process/dossier.h"

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define ALL_SHOWN (FACT_EXE | FACT_IDS | FACT_CMDLINE)

static struct tasks tasks;
static struct archive archive;
static uint64_t now_ns;

static void apply(struct sideband record)
{
	tasks_apply(&tasks, &record, ++now_ns);
}

static void start_thread(int32_t pid, int32_t tid, int32_t parent)
{
	apply((struct sideband){ SIDEBAND_FORK, pid, tid, parent, .parent_tid = parent });
}

static void start(int32_t pid, int32_t parent)
{
	start_thread(pid, pid, parent);
}

static void run(int32_t pid, const char *comm)
{
	apply((struct sideband){ SIDEBAND_EXEC, pid, pid, .name = comm });
}

static void end(int32_t pid, int32_t tid)
{
	apply((struct sideband){ .kind = SIDEBAND_EXIT, .pid = pid, .tid = tid });
}

static void churn(int count)
{
	for (int32_t pid = 1000; pid < 1000 + count; pid++) {
		start(pid, 1);
		end(pid, pid);
	}
}

static const char *comm(int32_t tid)
{
	const struct task *task = tasks_find(&tasks, tid);

	return !task ? "absent" : task->comm.known ? task->comm.text : "unknown";
}

static struct dossier *dossier(int32_t pid)
{
	return archive_open(&archive, tasks_find_process(&tasks, pid));
}

static void describe(int32_t pid, const char *exe, const char *arguments, size_t size)
{
	struct facts facts = {
		.known = ALL_SHOWN,
		.exe = blob_new(exe, strlen(exe)),
		.cmdline = cmdline_make(arguments, size, true, NULL),
		.ids = { .uid = 1000, .gid = 100, .euid = 4294967294 },
	};

	dossier_take(dossier(pid), &facts, FACTS_ALL);
	facts_forget(&facts, FACTS_ALL);
}

/* Twice, since the second comes from the cache. */
static void expect_json(int32_t pid, unsigned chosen, const char *expected, const char *bytes)
{
	for (int i = 0; i < 2; i++) {
		struct json_extras extras = { 0 };
		struct text json = { 0 };

		dossier_put(dossier(pid), chosen, &(struct json_out){ &json, &extras, "." });
		assert_string_equal(json.data + strlen(",\"process\":"), expected);
		assert_string_equal(extras.bytes.data ?: "", bytes);
		text_clear(&json);
		json_extras_clear(&extras);
	}
}

static int set_up(void **state)
{
	tasks_init(&tasks, &dossier_hooks);
	archive_init(&archive);
	run(1, "init");
	return 0;
}

static int tear_down(void **state)
{
	tasks_clear(&tasks);
	return archive.bytes || !list_empty(&archive.dossiers) || tasks.exited_count;
}

static void test_a_child_has_its_parent_s_comm_until_it_execs(void **state)
{
	start(2, 1);
	assert_string_equal(comm(2), "init");
	run(2, "a-name-of-twenty-bytes");
	assert_string_equal(comm(2), "a-name-of-twent");
	assert_string_equal(comm(1), "init");
}

static void test_a_reused_pid_keeps_nothing_of_its_last_holder(void **state)
{
	start(2, 1);
	run(2, "first");
	describe(2, "/bin/first", "first", 6);
	start(3, 2);
	end(2, 2);
	start(2, 77);
	assert_string_equal(comm(2), "unknown");
	assert_int_equal(dossier(2)->facts.known, 0);
	run(2, "second");
	assert_string_equal(tasks_find_process(&tasks, 3)->parent->comm.text, "first");
}

static void test_a_thread_s_tid_can_become_another_process(void **state)
{
	start(2, 1);
	start_thread(2, 3, 2);
	start(3, 1);
	assert_int_equal(tasks_find(&tasks, 3)->process->pid, 3);
	assert_int_equal(tasks_find_process(&tasks, 2)->running_threads, 1);
}

static void test_a_process_outlives_its_first_thread(void **state)
{
	start(2, 1);
	start_thread(2, 3, 2);
	end(2, 2);
	churn(2 * TASKS_EXITED_MAX);
	assert_non_null(tasks_find_process(&tasks, 2));
	end(2, 3);
	assert_string_equal(comm(3), "init");
	churn(TASKS_EXITED_MAX);
	assert_string_equal(comm(2), "absent");
	assert_string_equal(comm(3), "absent");
}

static void test_an_exec_by_a_later_thread_leaves_one_thread(void **state)
{
	start(2, 1);
	start_thread(2, 3, 2);
	end(2, 2);
	run(2, "next");
	churn(2 * TASKS_EXITED_MAX);
	assert_string_equal(comm(2), "next");
	assert_string_equal(comm(3), "absent");
}

static void test_memory_is_flat_however_many_processes_pass(void **state)
{
	describe(1, "/sbin/init", "init", 5);
	churn(2 * TASKS_EXITED_MAX);

	size_t bytes = archive.bytes;

	churn(200000);
	assert_int_equal(archive.bytes, bytes);
	assert_int_equal(HASH_COUNT(tasks.table), 1 + TASKS_EXITED_MAX);
}

static void test_the_table_and_the_archive_stop_at_their_limits(void **state)
{
	static char arguments[CMDLINE_MAX_BYTES];

	describe(1, "/sbin/init", arguments, sizeof(arguments));
	for (int32_t pid = 2; pid < TASKS_MAX + 10; pid++)
		start(pid, 1);
	assert_int_equal(HASH_COUNT(tasks.table), TASKS_MAX);
	assert_string_equal(comm(TASKS_MAX + 1), "absent");
	archive_trim(&archive, now_ns);
	assert_in_range(archive.bytes, ARCHIVE_MAX_BYTES / 2, ARCHIVE_MAX_BYTES);
	assert_null(archive_find(&archive, tasks_find_process(&tasks, 1)));
}

static void test_proc_never_overrules_the_records(void **state)
{
	uint64_t began_ns = now_ns;

	start(2, 77);
	tasks_learn(&tasks, &(struct task_stat){ 2, 2, 1, .comm = comm_from("earlier", 7) },
		    began_ns);
	tasks_learn(&tasks, &(struct task_stat){ 1, 1, 0, .comm = comm_from("other", 5) },
		    began_ns);
	tasks_learn(&tasks, &(struct task_stat){ 5, 6, 1, .comm = comm_from("thread", 6) },
		    began_ns);
	assert_string_equal(comm(2), "unknown");
	assert_string_equal(comm(1), "init");
	assert_string_equal(comm(6), "thread");
}

static void test_facts_pass_through_a_fork_and_end_at_an_exec(void **state)
{
	describe(1, "/sbin/init", "init\0\0a\"b", 10);
	start(2, 1);
	expect_json(2, ALL_SHOWN,
		    "{\"ppid\":1,\"parent_comm\":\"init\",\"uid\":1000,\"gid\":100,"
		    "\"euid\":4294967294,\"exe\":\"/sbin/"
		    "init\",\"cmdline\":[\"init\",\"\",\"a\\\"b\"]}",
		    "");
	run(2, "next");
	expect_json(2, ALL_SHOWN,
		    "{\"ppid\":1,\"parent_comm\":\"init\",\"uid\":null,\"gid\":null,\"euid\":null,"
		    "\"exe\":null,\"cmdline\":null}",
		    "");
	assert_int_equal(dossier(1)->facts.known, ALL_SHOWN);
}

static void test_parent_comm_follows_the_parent(void **state)
{
	start(2, 1);
	expect_json(2, FACT_EXE,
		    "{\"ppid\":1,\"parent_comm\":\"init\",\"uid\":null,\"gid\":null,\"euid\":null,"
		    "\"exe\":null}",
		    "");
	run(1, "new");
	expect_json(2, FACT_EXE,
		    "{\"ppid\":1,\"parent_comm\":\"new\",\"uid\":null,\"gid\":null,\"euid\":null,"
		    "\"exe\":null}",
		    "");
}

static void test_an_argument_that_is_not_utf8_is_kept_in_bytes(void **state)
{
	describe(1, "/sbin/init", "a\0b\xff", 5);
	expect_json(1, FACT_CMDLINE, "{\"cmdline\":[\"a\",\"b\xef\xbf\xbd\"]}",
		    ",\".process.cmdline.1\":\"62ff\"");
}

static void test_an_exec_dismisses_the_answer_that_was_awaited(void **state)
{
	struct dossier *awaited = dossier(1);

	awaited->reader = &awaited;
	run(1, "next");
	assert_null(awaited);
}

static void test_a_child_borrows_only_what_neither_has_changed(void **state)
{
	start(2, 1);
	assert_int_equal(dossier_in_common(dossier(2), dossier(1)), FACTS_OF_PROGRAM | FACT_IDS);
	dossier(1)->ids_changed_ns = ++now_ns;
	assert_int_equal(dossier_in_common(dossier(2), dossier(1)), FACTS_OF_PROGRAM);
	run(1, "next");
	assert_int_equal(dossier_in_common(dossier(2), dossier(1)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_child_has_its_parent_s_comm_until_it_execs),
		TEST(test_a_reused_pid_keeps_nothing_of_its_last_holder),
		TEST(test_a_thread_s_tid_can_become_another_process),
		TEST(test_a_process_outlives_its_first_thread),
		TEST(test_an_exec_by_a_later_thread_leaves_one_thread),
		TEST(test_memory_is_flat_however_many_processes_pass),
		TEST(test_the_table_and_the_archive_stop_at_their_limits),
		TEST(test_proc_never_overrules_the_records),
		TEST(test_facts_pass_through_a_fork_and_end_at_an_exec),
		TEST(test_parent_comm_follows_the_parent),
		TEST(test_an_argument_that_is_not_utf8_is_kept_in_bytes),
		TEST(test_an_exec_dismisses_the_answer_that_was_awaited),
		TEST(test_a_child_borrows_only_what_neither_has_changed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
