#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "encode/context_encoder.h"
#include "process/argv.h"
#include "process/proc_cache.h"

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define ALL_SHOWN (ATTR(EXE) | ATTR(IDS) | ATTR(ARGV))

static struct proc_cache cache;
static struct tasks *const tasks = &cache.tasks;
static uint64_t now_ns;
static uint64_t waiting_ns; /* of a sample that has not been handled yet, or 0 */

static void apply(struct sideband record)
{
	tasks_apply(tasks, &record, ++now_ns);
	tasks_trim(tasks, waiting_ns ?: now_ns + 1);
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

static const char *comm_at(int32_t tid, uint64_t time_ns)
{
	struct task *task = tasks_find_at(tasks, tid, time_ns);

	return !task ? "absent" : blob_data(history_value_at(&task->comm, time_ns)) ?: "unknown";
}

static const char *comm(int32_t tid)
{
	return comm_at(tid, now_ns);
}

static struct proc_info *info(int32_t pid)
{
	return proc_cache_get(&cache, tasks_find_process(tasks, pid));
}

/* The attributes of a process that have a value, or that it shares with its parent. */
static unsigned attrs_of(int32_t pid, bool inherited)
{
	unsigned attrs = 0;

	ATTRS_EACH(attr, ATTRS_ALL) {
		struct proc_info *child = info(pid);
		struct process *parent = child->process->parent;

		if (inherited ? child->attrs[attr].is_inherited &&
					history_at(&parent->info->attrs[attr],
						   child->process->born_ns)
			      : child->attrs[attr].value != NULL)
			attrs |= 1U << attr;
	}
	return attrs;
}

static void describe(int32_t pid, const char *exe, const char *arguments, size_t size)
{
	struct ids ids = { .uid = 1000, .gid = 100, .euid = 4294967294 };
	struct version *attrs = info(pid)->attrs;

	proc_cache_set(&cache, info(pid), &attrs[PROC_EXE], blob_new(exe, strlen(exe)));
	proc_cache_set(&cache, info(pid), &attrs[PROC_ARGV], argv_new(arguments, size, true));
	proc_cache_set(&cache, info(pid), &attrs[PROC_IDS], blob_new(&ids, sizeof(ids)));
}

/* Three times, since the third comes from the encoder's cache. */
static void expect_json(int32_t pid, unsigned shown, const char *expected, const char *bytes)
{
	const struct process *process = tasks_find_process(tasks, pid);
	const struct version *attrs = info(pid)->attrs;
	const struct ids *ids = blob_data(attrs[PROC_IDS].value);
	const struct argv *argv = attrs[PROC_ARGV].value;
	struct context_encoder encoder = { .spec = &(struct spec){ .context = shown } };
	struct context context = { .task = {
					   .parent_comm =
						   process->parent
							   ? process->parent->leader.comm.value
							   : NULL,
					   .exe = attrs[PROC_EXE].value,
					   .cmdline.arguments = argv ? argv->raw : NULL,
					   .ids = ids ? *ids : (struct ids){ 0 },
					   .ppid = process->parent_pid,
					   .has_ids = ids,
				   } };

	for (int i = 0; i < 3; i++) {
		context_encoder_put(&encoder, &context, pid);
		assert_string_equal(encoder.json.data + strlen(",\"process\":"), expected);
		assert_string_equal(encoder.extras.bytes.data ?: "", bytes);
	}
	context_encoder_clear(&encoder);
}

static int set_up(void **state)
{
	proc_cache_init(&cache);
	cache.followed = ATTRS_ALL;
	waiting_ns = 0;
	run(1, "init");
	return 0;
}

static int tear_down(void **state)
{
	tasks_clear(tasks);
	return cache.bytes || !list_empty(&cache.infos) || tasks->exited_count ||
	       tasks->history.count || tasks->table || tasks->departed_count;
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
	assert_int_equal(attrs_of(2, false), 0);
	run(2, "second");
	assert_string_equal(blob_data(tasks_find_process(tasks, 3)->parent->leader.comm.value),
			    "first");
}

static void test_a_thread_s_tid_can_become_another_process(void **state)
{
	start(2, 1);
	start_thread(2, 3, 2);
	start(3, 1);
	assert_int_equal(tasks_find(tasks, 3)->process->pid, 3);
	assert_int_equal(tasks_find_process(tasks, 2)->running_threads, 1);
}

static void test_a_process_outlives_its_first_thread(void **state)
{
	start(2, 1);
	start_thread(2, 3, 2);
	end(2, 2);
	churn(2 * TASKS_EXITED_MAX);
	assert_non_null(tasks_find_process(tasks, 2));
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

	size_t bytes = cache.bytes;

	churn(200000);
	assert_int_equal(cache.bytes, bytes);
	assert_int_equal(HASH_COUNT(tasks->table), 1 + TASKS_EXITED_MAX);
}

static void test_the_table_and_the_cache_stop_at_their_limits(void **state)
{
	static char arguments[CMDLINE_MAX_BYTES];

	describe(1, "/sbin/init", arguments, sizeof(arguments));
	for (int32_t pid = 2; pid < TASKS_MAX + 10; pid++)
		start(pid, 1);
	assert_int_equal(HASH_COUNT(tasks->table), TASKS_MAX);
	assert_string_equal(comm(TASKS_MAX + 1), "absent");
	proc_cache_trim(&cache, now_ns, now_ns);
	assert_in_range(cache.bytes, PROC_CACHE_MAX_BYTES / 2, PROC_CACHE_MAX_BYTES);
	assert_null(tasks_find_process(tasks, 1)->info);
}

static void test_proc_never_overrules_the_records(void **state)
{
	uint64_t began_ns = now_ns;

	start(2, 77);
	tasks_learn(tasks, &(struct task_stat){ 2, 2, 1, .comm = "earlier" }, began_ns);
	tasks_learn(tasks, &(struct task_stat){ 1, 1, 0, .comm = "other" }, began_ns);
	tasks_learn(tasks, &(struct task_stat){ 5, 6, 1, .comm = "thread" }, began_ns);
	assert_string_equal(comm(2), "unknown");
	assert_string_equal(comm(1), "init");
	assert_string_equal(comm(6), "thread");
}

static void test_attributes_pass_through_a_fork_and_end_at_an_exec(void **state)
{
	describe(1, "/sbin/init", "init\0\0a\"b", 10);
	start(2, 1);
	expect_json(2, CONTEXT_PROCESS | CONTEXT_CMDLINE,
		    "{\"ppid\":1,\"parent_comm\":\"init\",\"uid\":1000,\"gid\":100,"
		    "\"euid\":4294967294,\"exe\":\"/sbin/"
		    "init\",\"user\":null,\"id\":null,\"parent_id\":null,\"cmdline\":[\"init\","
		    "\"\",\"a\\\"b\"]}",
		    "");
	run(2, "next");
	expect_json(2, CONTEXT_PROCESS | CONTEXT_CMDLINE,
		    "{\"ppid\":1,\"parent_comm\":\"init\",\"uid\":null,\"gid\":null,\"euid\":null,"
		    "\"exe\":null,\"user\":null,\"id\":null,\"parent_id\":null,\"cmdline\":null}",
		    "");
	assert_int_equal(attrs_of(1, false), ALL_SHOWN);
}

static void test_parent_comm_follows_the_parent(void **state)
{
	start(2, 1);
	expect_json(2, CONTEXT_PROCESS,
		    "{\"ppid\":1,\"parent_comm\":\"init\",\"uid\":null,\"gid\":null,\"euid\":null,"
		    "\"exe\":null,\"user\":null,\"id\":null,\"parent_id\":null}",
		    "");
	run(1, "new");
	expect_json(2, CONTEXT_PROCESS,
		    "{\"ppid\":1,\"parent_comm\":\"new\",\"uid\":null,\"gid\":null,\"euid\":null,"
		    "\"exe\":null,\"user\":null,\"id\":null,\"parent_id\":null}",
		    "");
}

static void test_an_argument_that_is_not_utf8_is_kept_in_bytes(void **state)
{
	describe(1, "/sbin/init", "a\0b\xff", 5);
	expect_json(1, CONTEXT_CMDLINE, "{\"cmdline\":[\"a\",\"b\xef\xbf\xbd\"]}",
		    ",\".process.cmdline.1\":\"62ff\"");
}

static void test_an_exec_dismisses_the_answer_that_was_awaited(void **state)
{
	info(1)->attrs[PROC_EXE].is_awaited = true;
	run(1, "next");
	assert_false(info(1)->attrs[PROC_EXE].is_awaited);
}

static void test_a_child_borrows_only_what_neither_has_changed(void **state)
{
	const unsigned program = ATTR(EXE) | ATTR(ARGV) | ATTR(MAPS);
	const unsigned lasting = ATTR(ROOT) | ATTR(CWD) | ATTR(LOGIN);

	start(2, 1);
	assert_int_equal(attrs_of(2, true), program | lasting | ATTR(IDS));
	proc_cache_change(&cache, info(1), ATTR(IDS), ++now_ns);
	assert_int_equal(attrs_of(2, true), program | lasting);
	run(1, "next");
	assert_int_equal(attrs_of(2, true), lasting);
}

static void test_a_waiting_sample_finds_the_names_and_holders_of_its_time(void **state)
{
	start(2, 1);
	run(2, "first");
	waiting_ns = now_ns;
	run(2, "second");
	end(2, 2);
	start(2, 1);
	churn(2 * TASKS_EXITED_MAX);
	assert_string_equal(comm_at(2, waiting_ns), "first");
	assert_string_equal(comm_at(2, waiting_ns + 1), "second");
	assert_string_equal(comm(2), "init");

	uint64_t then_ns = waiting_ns;

	waiting_ns = 0;
	churn(1);
	assert_string_equal(comm_at(2, then_ns), "absent");
	assert_int_equal(tasks->history.count, 0);
}

static void test_lost_records_leave_the_time_before_them_known(void **state)
{
	uint64_t before_ns = now_ns;

	tasks_lose_records(tasks, now_ns + 1, now_ns + 10);
	now_ns += 10;
	assert_string_equal(comm(1), "absent");
	tasks_learn(tasks, &(struct task_stat){ 1, 1, 0, .comm = "other" }, now_ns);
	assert_string_equal(comm_at(1, before_ns), "init");
	assert_string_equal(comm_at(1, before_ns + 5), "absent");
	assert_string_equal(comm(1), "other");
}

static size_t depth_of(int32_t pid)
{
	size_t depth = 0;

	for (const struct process *at = tasks_find_process(tasks, pid); (at = at->parent);)
		depth++;
	return depth;
}

/* Each generation may also leave a child behind, which lives for another 100. */
static void test_a_long_line_keeps_the_nearest_ancestors_and_no_more(void **state)
{
	for (int32_t with_leaves = 0; with_leaves < 2; with_leaves++) {
		int32_t first = 100000 * (1 + with_leaves), last = first + 10000;

		start(first, 1);
		for (int32_t pid = first; pid < last; pid++) {
			start(pid + 1, pid);
			if (with_leaves)
				start(pid + 50000, pid);
			if (with_leaves && pid >= first + 100)
				end(pid + 50000 - 100, pid + 50000 - 100);
			end(pid, pid);
			assert_in_range(tasks->departed_count, 0, 300);
		}
		churn(2 * TASKS_EXITED_MAX);
		assert_in_range(depth_of(last), ANCESTORS_MAX, 200);
	}
}

static void test_a_pid_that_is_reused_within_a_tick_gets_another_id(void **state)
{
	start(2, 1);

	struct process_id first = tasks_find_process(tasks, 2)->id;

	end(2, 2);
	start(2, 1);
	assert_int_equal(tasks_find_process(tasks, 2)->id.start_ticks, first.start_ticks);
	assert_false(process_id_equal(&tasks_find_process(tasks, 2)->id, &first));
}

/* 2 has forked 3, 4 and 5, and died. /proc then shows 3 as it was, 4 after an exec, and a new 5. */
static void test_a_scan_repairs_the_processes_that_outlived_a_loss(void **state)
{
	struct process_id ids[6];

	start(2, 1);
	for (int32_t pid = 3; pid <= 5; pid++) {
		start(pid, 2);
		run(pid, "old");
		describe(pid, "/bin/old", "old", 4);
		tasks_find_process(tasks, pid)->stack_start = 0x7000;
		ids[pid] = tasks_find_process(tasks, pid)->id;
	}
	start(6, 3);
	end(2, 2);

	uint64_t during_ns = now_ns + 5;

	tasks_lose_records(tasks, now_ns + 1, now_ns + 10);
	now_ns += 10;
	churn(2 * TASKS_EXITED_MAX);

	const struct task_stat stats[] = {
		{ 3, 3, 1, "old", .start_ticks = ids[3].start_ticks, .stack_start = 0x7000 },
		{ 4, 4, 1, "old", .start_ticks = ids[4].start_ticks, .stack_start = 0x9000 },
		{ 5, 5, 1, "old", .start_ticks = ids[5].start_ticks + 1, .stack_start = 0x7000 },
		{ 6, 6, 3, "old", .start_ticks = ids[3].start_ticks },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stats); i++)
		tasks_learn(tasks, &stats[i], now_ns);
	tasks_end_batch(tasks, true, now_ns);
	for (int32_t pid = 3; pid <= 5; pid++) {
		const struct process *process = tasks_find_process(tasks, pid);

		assert_int_equal(process_id_equal(&process->id, &ids[pid]), pid != 5);
		assert_int_equal(process->parent_pid, pid != 5 ? 2 : 1);
		assert_int_equal(attrs_of(pid, false), pid == 3 ? ATTR(EXE) | ATTR(ARGV) : 0);
	}
	assert_string_equal(comm_at(3, during_ns), "old");
	assert_string_equal(comm_at(4, during_ns), "unknown");
	assert_string_equal(comm_at(5, during_ns), "absent");
	churn(2 * TASKS_EXITED_MAX);
	assert_ptr_equal(tasks_find_process(tasks, 6)->parent, tasks_find_process(tasks, 3));
	assert_int_equal(depth_of(6), 3);
}

static void test_a_set_uid_program_that_starts_a_thread_has_not_ended(void **state)
{
	start(2, 1);
	run(2, "sudo");
	end(2, 2);
	start_thread(2, 3, 2);
	end(2, 3);
	assert_int_equal(tasks_find_process(tasks, 2)->running_threads, 1);
	assert_int_equal(tasks_find_process(tasks, 2)->last_tid, 0);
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
		TEST(test_the_table_and_the_cache_stop_at_their_limits),
		TEST(test_proc_never_overrules_the_records),
		TEST(test_attributes_pass_through_a_fork_and_end_at_an_exec),
		TEST(test_parent_comm_follows_the_parent),
		TEST(test_an_argument_that_is_not_utf8_is_kept_in_bytes),
		TEST(test_an_exec_dismisses_the_answer_that_was_awaited),
		TEST(test_a_child_borrows_only_what_neither_has_changed),
		TEST(test_a_waiting_sample_finds_the_names_and_holders_of_its_time),
		TEST(test_lost_records_leave_the_time_before_them_known),
		TEST(test_a_long_line_keeps_the_nearest_ancestors_and_no_more),
		TEST(test_a_pid_that_is_reused_within_a_tick_gets_another_id),
		TEST(test_a_scan_repairs_the_processes_that_outlived_a_loss),
		TEST(test_a_set_uid_program_that_starts_a_thread_has_not_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
