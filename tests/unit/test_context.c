/* From scripted side-band records and samples to the context in each event's JSON. */
#include <stdio.h>

#include "rig.h"

#define STARTS "[subscription a]\nevent = test:start\n"
#define EXECS "[subscription execs]\nevent = sched_process_exec\ncontext = process, cmdline\n"
#define WITH_PROCESS "context = process, cmdline\n"
#define PROGRAM "/comm /process/exe /process/cmdline"
#define FRAME "/stack/user/0/file /stack/user/0/offset"

/* This pid exists in every pid namespace, so the rig's /proc is read for it. */
#define OLD_PID 1

static void hit(int32_t pid)
{
	mock_kernel_fire((struct mock_hit){ MOCK_START, pid, .cpu = 1 });
}

static void hit_at(int32_t pid, uint64_t address)
{
	mock_kernel_fire((struct mock_hit){ MOCK_START, pid, .user_frame = address });
}

static void spawn(struct rig *rig, int32_t pid, uint32_t uid, const char *command)
{
#ifndef SAMPLE_STACK_REGISTER
	print_message("the kernel's copy of a stack is not used on this CPU\n");
	skip();
#endif
	rig_fork(rig, OLD_PID, pid);
	mock_kernel_exec(pid, uid, command);
}

#define WRITE_OLD(name, content) rig_write_file("proc/1/" name, content, sizeof(content) - 1)

static int set_up(void **state)
{
	if (rig_set_up(state) != 0)
		return -1;
	WRITE_OLD("task/1/stat", "1 (init) S 0 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 1\n");
	WRITE_OLD("status", "Name:\tinit\nTgid:\t1\nPPid:\t0\nUid:\t3\t4\nGid:\t5\t5\n");
	WRITE_OLD("cmdline", "init\0--old\0");
	return symlink("/sbin/init", "proc/1/exe") ?: symlink("/", "proc/1/root");
}

#define WITH_OLD_PROCESS(test) cmocka_unit_test_setup_teardown(test, set_up, rig_tear_down)

static void test_process_that_is_gone_has_the_context_of_its_exec(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, EXECS);
	spawn(rig, PID_A, 7, "/bin/ls -l /");
	mock_kernel_exit(PID_A);
	rig_expect(rig,
		   "/pid " PROGRAM
		   " /process/ppid /process/parent_comm /process/uid /process/gid /process/euid",
		   "5000001 ls /bin/ls [/bin/ls,-l,/] 1 init 7 7 7");
}

static void test_child_has_its_parent_s_program_until_it_execs(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS);
	spawn(rig, PID_A, 7, "/bin/sh script");
	rig_fork(rig, PID_A, PID_B);
	hit(PID_B);
	mock_kernel_exec(PID_B, 8, "/bin/cat");
	hit(PID_B);
	hit(PID_A);
	rig_expect(rig, PROGRAM " /process/uid /process/ppid",
		   "sh /bin/sh [/bin/sh,script] 7 5000001; cat /bin/cat [/bin/cat] 8 5000001; "
		   "sh /bin/sh [/bin/sh,script] 7 1");
}

static void test_sample_that_lags_behind_later_records_has_the_context_of_its_moment(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS);
	spawn(rig, PID_A, 0, "/bin/first 1");
	hit(PID_A);
	mock_kernel_set_comm(PID_A, "renamed", false);
	hit(PID_A);
	mock_kernel_exec(PID_A, 0, "/bin/second 2");
	hit(PID_A);
	mock_kernel_exec(PID_A, 0, "/bin/third 3");
	mock_kernel_exit(PID_A);
	rig_expect(rig, PROGRAM,
		   "first /bin/first [/bin/first,1]; renamed /bin/first [/bin/first,1]; "
		   "second /bin/second [/bin/second,2]");
}

static void test_sample_after_the_exit_record_still_has_its_context(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS);
	spawn(rig, PID_A, 0, "/bin/true");
	mock_kernel_exit(PID_A);
	rig_run(rig);
	hit(PID_A);
	rig_expect(rig, PROGRAM, "true /bin/true [/bin/true]");
}

static void test_holders_of_one_pid_never_get_each_other_s_context(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS);
	hit(PID_A);
	spawn(rig, PID_A, 1, "/bin/first");
	hit(PID_A);
	mock_kernel_exit(PID_A);
	spawn(rig, PID_B, 2, "/bin/second");
	rig_fork(rig, PID_B, PID_A);
	hit(PID_A);
	rig_expect(rig, PROGRAM " /process/uid",
		   "null null null null; first /bin/first [/bin/first] 1; "
		   "second /bin/second [/bin/second] 2");
}

static void test_ids_after_setuid_are_unknown_and_never_the_earlier_ones(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS);
	spawn(rig, PID_A, 0, "/bin/su");
	hit(PID_A);
	mock_kernel_fire((struct mock_hit){ MOCK_SETUID, .pid = PID_A });
	hit(PID_A);
	mock_kernel_exec(PID_A, 1000, "/bin/sh");
	hit(PID_A);
	rig_expect(rig, "/process/exe /process/uid", "/bin/su 0; /bin/su null; /bin/sh 1000");
}

static void test_ids_from_another_user_namespace_are_not_taken_for_the_host_s(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, EXECS);
	mock_kernel_fork(OLD_PID, PID_A, (struct namespaces){ .users = 12345 });
	mock_kernel_exec(PID_A, 0, "/bin/sh");
	rig_expect(rig, "/process/exe /process/uid", "/bin/sh null");
}

static void test_exec_among_lost_records_leaves_no_stale_context(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS);
	spawn(rig, PID_A, 0, "/bin/first");
	hit(PID_A);
	for (int i = 0; i < 6000; i++)
		mock_kernel_set_comm(PID_B, "filler", false);
	mock_kernel_exec(PID_A, 0, "/bin/second");
	hit(PID_A);
	rig_expect(rig, PROGRAM, "first /bin/first [/bin/first]; null null null");
	spawn(rig, PID_C, 0, "/bin/third");
	hit(PID_C);
	rig_expect(rig, PROGRAM, "third /bin/third [/bin/third]");
}

static void test_lost_copy_of_a_stack_gives_null_and_not_the_earlier_arguments(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "context = cmdline\nbuffer = 4K");
	spawn(rig, PID_A, 0, "/bin/first");
	hit(PID_A);
	for (int i = 0; i < 20; i++)
		spawn(rig, PID_C + i, 0, "/bin/filler");
	mock_kernel_exec(PID_A, 0, "/bin/second");
	hit(PID_A);
	rig_expect(rig, "/comm /process/cmdline", "first [/bin/first]; second null");
}

static void test_older_process_is_read_from_proc_once_for_all_subscriptions(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS WITH_PROCESS "[subscription b]\nevent = test:end\n" WITH_PROCESS);
	hit(OLD_PID);
	rig_expect(rig, "/sub " PROGRAM " /process/euid", "a init /sbin/init [init,--old] 4");
	WRITE_OLD("cmdline", "read\0again\0");
	mock_kernel_fire((struct mock_hit){ MOCK_END, .pid = OLD_PID });
	rig_expect(rig, "/sub " PROGRAM " /process/euid", "b init /sbin/init [init,--old] 4");
}

static void test_each_subscription_redacts_the_shared_arguments_its_own_way(void **state)
{
	struct rig *rig = *state;

	rig_load(rig,
		 "[subscription c]\nevent = test:start\ncontext = cmdline\n"
		 "[subscription b]\nevent = test:start\ncontext = cmdline\nredact = alice\n" STARTS
		 "context = cmdline\nredact = hunter.");
	spawn(rig, PID_A, 0, "/bin/login alice hunter2");
	for (int i = 0; i < 2; i++) {
		hit(PID_A);
		rig_expect(rig, "/sub /process/cmdline",
			   "a [/bin/login,alice,***]; b [/bin/login,***,hunter2]; "
			   "c [/bin/login,alice,hunter2]");
	}
}

static void test_subject_has_the_context_of_the_task_that_its_field_names(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "context = cmdline\nsubject = n");
	spawn(rig, PID_A, 0, "/bin/kill");
	spawn(rig, PID_B, 0, "/bin/victim");
	mock_kernel_fire((struct mock_hit){ MOCK_START, PID_A, .n = PID_B });
	mock_kernel_exit(PID_B);
	spawn(rig, PID_B, 0, "/bin/next");
	rig_expect(rig, "/comm /subject",
		   "kill {pid:5000002,comm:victim,process:{cmdline:[/bin/victim]}}");
}

static void test_frame_is_in_the_file_that_was_mapped_at_its_moment(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "stack = user");
	spawn(rig, PID_A, 0, "/bin/host");
	hit_at(PID_A, 0x10020);
	mock_kernel_mmap(PID_A, 0x10000, "/lib/first.so");
	hit_at(PID_A, 0x10020);
	rig_fork(rig, PID_A, PID_B);
	mock_kernel_mmap(PID_A, 0x10000, "/lib/second.so");
	hit_at(PID_A, 0x10020);
	hit_at(PID_B, 0x10020);
	mock_kernel_exec(PID_A, 0, "/bin/other");
	hit_at(PID_A, 0x10020);
	rig_expect(rig, FRAME,
		   "null null; /lib/first.so 32; /lib/second.so 32; /lib/first.so 32; null null");
}

static uint64_t stack_id_at(struct rig *rig, int32_t pid, uint64_t address)
{
	hit_at(pid, address);
	rig_run(rig);
	return engine_find(rig->engine, "a")->enricher.context.stack->id;
}

static void test_equal_chains_have_one_id_wherever_each_process_maps_the_file(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, STARTS "stack = user");
	spawn(rig, PID_A, 0, "/bin/one");
	spawn(rig, PID_B, 0, "/bin/two");
	mock_kernel_mmap(PID_A, 0x10000, "/lib/libc.so");
	mock_kernel_mmap(PID_B, 0x20000, "/lib/libc.so");
	mock_kernel_mmap(PID_B, 0x10000, "/lib/other.so");

	uint64_t id = stack_id_at(rig, PID_A, 0x10020);

	assert_int_not_equal(stack_id_at(rig, PID_A, 0x10028), id);
	assert_int_not_equal(stack_id_at(rig, PID_B, 0x10020), id);
	assert_int_equal(stack_id_at(rig, PID_B, 0x20020), id);
}

static void test_context_outlives_the_subscription_that_first_asked_for_it(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, EXECS STARTS WITH_PROCESS);
	spawn(rig, PID_A, 7, "/bin/server");
	rig_expect(rig, "/sub", "execs");
	rig_load(rig, STARTS WITH_PROCESS);
	hit(PID_A);
	rig_expect(rig, PROGRAM " /process/uid", "server /bin/server [/bin/server] 7");
}

static void exec_as_user_at_the_switch(enum mock_tracepoint tracepoint, bool enabled)
{
	if (tracepoint == MOCK_START)
		mock_kernel_exec(PID_A, 1000, "/bin/sh");
}

static void test_exec_while_another_subscription_starts_has_its_own_ids(void **state)
{
	struct rig *rig = *state;

	rig_load(rig, EXECS);
	spawn(rig, PID_A, 0, "/bin/su");
	rig_expect(rig, "/process/exe /process/uid", "/bin/su 0");
	mock_kernel_on_switch(exec_as_user_at_the_switch);
	rig_load(rig, EXECS STARTS WITH_PROCESS);
	rig_expect(rig, "/process/exe /process/uid", "/bin/sh 1000");
}

/* The kernel ends the events of a `pid` scope at such an exec, before the program is mapped. */
static void test_library_is_not_taken_for_the_program_of_a_set_uid_exec(void **state)
{
	struct rig *rig = *state;
	char config[256];
	int pid = getppid();
	int length =
		sprintf(config, "[subscription b]\nevent = test:end\npid = %d\n" WITH_PROCESS, pid);

	rig_load(rig, config);
	rig_fork(rig, OLD_PID, pid);
	mock_kernel_set_comm(pid, "sudo", true);
	mock_kernel_exit(pid);
	rig_run(rig);
	strcpy(config + length, STARTS WITH_PROCESS);
	rig_load(rig, config);
	mock_kernel_mmap(pid, 0x10000, "/lib/libpam.so");
	hit(pid);
	rig_expect(rig, "/comm /process/exe", "sudo null");
}

static void test_lost_copies_in_one_scope_cost_another_none_of_its_frames(void **state)
{
	struct rig *rig = *state;
	char config[256];
	int pid = getppid();

	sprintf(config,
		STARTS
		"stack = user\n"
		"[subscription b]\nevent = test:end\npid = %d\ncontext = cmdline\nbuffer = 4K",
		pid);
	rig_load(rig, config);
	spawn(rig, PID_A, 0, "/bin/server");
	mock_kernel_mmap(PID_A, 0x10000, "/lib/libc.so");
	for (int i = 0; i < 20; i++)
		mock_kernel_exec(pid, 0, "/bin/filler");
	hit_at(PID_A, 0x10020);
	rig_expect(rig, FRAME, "/lib/libc.so 32");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_OLD_PROCESS(test_process_that_is_gone_has_the_context_of_its_exec),
		WITH_OLD_PROCESS(test_child_has_its_parent_s_program_until_it_execs),
		WITH_OLD_PROCESS(
			test_sample_that_lags_behind_later_records_has_the_context_of_its_moment),
		WITH_OLD_PROCESS(test_sample_after_the_exit_record_still_has_its_context),
		WITH_OLD_PROCESS(test_holders_of_one_pid_never_get_each_other_s_context),
		WITH_OLD_PROCESS(test_ids_after_setuid_are_unknown_and_never_the_earlier_ones),
		WITH_OLD_PROCESS(test_ids_from_another_user_namespace_are_not_taken_for_the_host_s),
		WITH_OLD_PROCESS(test_exec_among_lost_records_leaves_no_stale_context),
		WITH_OLD_PROCESS(
			test_lost_copy_of_a_stack_gives_null_and_not_the_earlier_arguments),
		WITH_OLD_PROCESS(test_older_process_is_read_from_proc_once_for_all_subscriptions),
		WITH_OLD_PROCESS(test_each_subscription_redacts_the_shared_arguments_its_own_way),
		WITH_OLD_PROCESS(test_subject_has_the_context_of_the_task_that_its_field_names),
		WITH_OLD_PROCESS(test_frame_is_in_the_file_that_was_mapped_at_its_moment),
		WITH_OLD_PROCESS(test_equal_chains_have_one_id_wherever_each_process_maps_the_file),
		WITH_OLD_PROCESS(test_context_outlives_the_subscription_that_first_asked_for_it),
		WITH_OLD_PROCESS(test_exec_while_another_subscription_starts_has_its_own_ids),
		WITH_OLD_PROCESS(test_library_is_not_taken_for_the_program_of_a_set_uid_exec),
		WITH_OLD_PROCESS(test_lost_copies_in_one_scope_cost_another_none_of_its_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
