libdaemon_a_SOURCES += \
	daemon/process/argv.c daemon/process/argv.h \
	daemon/process/argv_prefetch.c daemon/process/argv_prefetch.h \
	daemon/process/cgroup_names.c daemon/process/cgroup_names.h \
	daemon/process/cgroupfs.c daemon/process/cgroupfs.h \
	daemon/process/cgroups.c daemon/process/cgroups.h \
	daemon/process/change_probes.c \
	daemon/process/cmdline.c daemon/process/cmdline.h \
	daemon/process/container_files.c daemon/process/container_files.h \
	daemon/process/context.c daemon/process/context.h \
	daemon/process/context_member.c daemon/process/context_member.h \
	daemon/process/task_context.c daemon/process/task_context.h \
	daemon/process/enricher.c daemon/process/enricher.h \
	daemon/process/exec_probe.c \
	daemon/process/exec_stack.c daemon/process/exec_stack.h \
	daemon/process/exit_events.c \
	daemon/process/exit_status.c daemon/process/exit_status.h \
	daemon/process/history.c daemon/process/history.h \
	daemon/process/hit.h \
	daemon/process/pattern.h \
	daemon/process/pattern_compile.c \
	daemon/process/pattern_match.c \
	daemon/process/pattern_program.h \
	daemon/process/proc_attrs.h \
	daemon/process/proc_cache.c daemon/process/proc_cache.h \
	daemon/process/proc_query.c daemon/process/proc_query.h \
	daemon/process/proc_queue.c daemon/process/proc_queue.h \
	daemon/process/proc_scan.c daemon/process/proc_scan.h \
	daemon/process/proc_snapshot.c daemon/process/proc_snapshot.h \
	daemon/process/procfs.c daemon/process/procfs.h \
	daemon/process/redactor.c daemon/process/redactor.h \
	daemon/process/tasks.c daemon/process/tasks.h \
	daemon/process/tracker.c daemon/process/tracker.h \
	daemon/process/tracker_cgroups.c \
	daemon/process/tracker_code.c \
	daemon/process/tracker_containers.c \
	daemon/process/tracker_events.c daemon/process/tracker_events.h \
	daemon/process/tracker_input.c daemon/process/tracker_input.h \
	daemon/process/tracker_need.c daemon/process/tracker_need.h \
	daemon/process/tracker_scan.c \
	daemon/process/user_names.c daemon/process/user_names.h

unit_tests += tests/unit/test_containers
fuzzers += tests/fuzz/fuzz_json_pick

unit_tests += tests/unit/test_cgroups tests/unit/test_cmdline tests/unit/test_tasks
fuzzers += tests/fuzz/fuzz_exec_stack tests/fuzz/fuzz_sideband

unit_tests += tests/unit/test_exit_status tests/unit/test_pattern
