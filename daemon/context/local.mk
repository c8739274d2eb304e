libdaemon_a_SOURCES += daemon/context/ksyms.c daemon/context/ksyms.h
libdaemon_a_SOURCES += \
	daemon/context/census.c daemon/context/census.h \
	daemon/context/hash.h \
	daemon/context/ids.h \
	daemon/context/procfs.c daemon/context/procfs.h \
	daemon/context/sideband.c daemon/context/sideband.h \
	daemon/context/tasks.c daemon/context/tasks.h
unit_tests += tests/unit/test_ksyms
libdaemon_a_SOURCES += \
	daemon/context/blob.h \
	daemon/context/cgroup_names.c daemon/context/cgroup_names.h \
	daemon/context/cgroupfs.c daemon/context/cgroupfs.h \
	daemon/context/cgroups.c daemon/context/cgroups.h \
	daemon/context/cmdline.c daemon/context/cmdline.h \
	daemon/context/dossier.c daemon/context/dossier.h \
	daemon/context/exec_stack.c daemon/context/exec_stack.h \
	daemon/context/facts.c daemon/context/facts.h \
	daemon/context/maps.c daemon/context/maps.h \
	daemon/context/reading.c daemon/context/reading.h \
	daemon/context/redactor.c daemon/context/redactor.h \
	daemon/context/value.c daemon/context/value.h

unit_tests += tests/unit/test_cgroups tests/unit/test_cmdline tests/unit/test_maps tests/unit/test_tasks
fuzzers += tests/fuzz/fuzz_exec_stack tests/fuzz/fuzz_sideband
