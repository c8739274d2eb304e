libdaemon_a_SOURCES += \
	daemon/source/dynamic_event.c daemon/source/dynamic_event.h \
	daemon/source/kernel_functions.c daemon/source/kernel_functions.h \
	daemon/source/mount.c daemon/source/mount.h \
	daemon/source/own_probe.c daemon/source/own_probe.h \
	daemon/source/probe.c daemon/source/probe.h \
	daemon/source/probe_cleaner.c daemon/source/probe_cleaner.h \
	daemon/source/probe_files.c daemon/source/probe_files.h \
	daemon/source/probe_format.c daemon/source/probe_format.h \
	daemon/source/source.c daemon/source/source.h \
	daemon/source/source_cpu_clock.c \
	daemon/source/source_kprobe.c \
	daemon/source/source_list.c daemon/source/source_list.h \
	daemon/source/source_tracepoint.c \
	daemon/source/system_call.c daemon/source/system_call.h \
	daemon/source/tracefs.c daemon/source/tracefs.h

unit_tests += tests/unit/test_tracefs

# Probes in programs and libraries
libdaemon_a_SOURCES += \
	daemon/source/elf_answer.c daemon/source/elf_answer.h \
	daemon/source/elf_query.c daemon/source/elf_query.h \
	daemon/source/program_file.c daemon/source/program_file.h \
	daemon/source/rooted_path.c daemon/source/rooted_path.h \
	daemon/source/source_uprobe.c \
	daemon/source/uprobe_name.c daemon/source/uprobe_name.h \
	daemon/source/uprobe_sites.c daemon/source/uprobe_sites.h

# Counters and breakpoints
libdaemon_a_SOURCES += \
	daemon/source/breakpoint.c daemon/source/breakpoint.h \
	daemon/source/counter.c daemon/source/counter.h \
	daemon/source/pmu.c daemon/source/pmu.h \
	daemon/source/source_counter.c daemon/source/source_counter.h

unit_tests += tests/unit/test_counters
fuzzers += tests/fuzz/fuzz_counter
EXTRA_DIST += tests/unit/fake_sysfs.h

# Watches and TCP sessions, which are probes at fixed functions of the kernel
libdaemon_a_SOURCES += \
	daemon/source/derived.c daemon/source/derived.h \
	daemon/source/directory_table.c daemon/source/directory_table.h \
	daemon/source/hook_probe.c daemon/source/hook_probe.h \
	daemon/source/source_tcp.c daemon/source/source_tcp.h \
	daemon/source/source_watch.c \
	daemon/source/watch_index.c daemon/source/watch_index.h \
	daemon/source/watch_places.c daemon/source/watch_places.h \
	daemon/source/watch_probe.c daemon/source/watch_probe.h
