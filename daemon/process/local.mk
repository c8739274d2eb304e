libdaemon_a_SOURCES += \
	daemon/process/cgroup_names.c daemon/process/cgroup_names.h \
	daemon/process/cgroupfs.c daemon/process/cgroupfs.h \
	daemon/process/cgroups.c daemon/process/cgroups.h \
	daemon/process/cmdline.c daemon/process/cmdline.h \
	daemon/process/dossier.c daemon/process/dossier.h \
	daemon/process/exec_stack.c daemon/process/exec_stack.h \
	daemon/process/facts.c daemon/process/facts.h \
	daemon/process/ids.h \
	daemon/process/inquiry.c \
	daemon/process/inquiry_companion.c \
	daemon/process/inquiry_errand.c \
	daemon/process/inquiry_facts.c \
	daemon/process/inquiry_probes.c \
	daemon/process/inquiry_stack.c \
	daemon/process/inquiry_state.h \
	daemon/process/inquiry_vigil.c \
	daemon/process/proc_scan.c daemon/process/proc_scan.h \
	daemon/process/proc_snapshot.c daemon/process/proc_snapshot.h \
	daemon/process/procfs.c daemon/process/procfs.h \
	daemon/process/redactor.c daemon/process/redactor.h \
	daemon/process/tasks.c daemon/process/tasks.h \
	daemon/process/witness.c daemon/process/witness.h \
	daemon/process/witness_cgroups.c \
	daemon/process/witness_roll.c \
	daemon/process/witness_state.h

unit_tests += tests/unit/test_cgroups tests/unit/test_cmdline tests/unit/test_tasks
fuzzers += tests/fuzz/fuzz_exec_stack tests/fuzz/fuzz_sideband
