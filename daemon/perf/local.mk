libdaemon_a_SOURCES += \
	daemon/perf/abi.h \
	daemon/perf/counter_open.c daemon/perf/counter_read.c daemon/perf/counter_slices.c \
	daemon/perf/cpu_counters.h \
	daemon/perf/cpu_buffer.c daemon/perf/cpu_buffer.h \
	daemon/perf/cpus.c daemon/perf/cpus.h \
	daemon/perf/drain.c daemon/perf/drain.h \
	daemon/perf/evlist.c daemon/perf/evlist.h \
	daemon/perf/evlist_config.c daemon/perf/evlist_config.h \
	daemon/perf/evlist_open.c \
	daemon/perf/evlist_switch.c \
	daemon/perf/explain.c daemon/perf/explain.h \
	daemon/perf/merge.c daemon/perf/merge.h \
	daemon/perf/perf_fd.c daemon/perf/perf_fd.h \
	daemon/perf/ring.c daemon/perf/ring.h \
	daemon/perf/sample.c daemon/perf/sample.h \
	daemon/perf/sideband.c daemon/perf/sideband.h \
	daemon/perf/wakeup_event.c daemon/perf/wakeup_event.h \
	daemon/perf/wakeup_signal.c daemon/perf/wakeup_signal.h

unit_tests += tests/unit/test_drain tests/unit/test_rings
fuzzers += tests/fuzz/fuzz_ring
EXTRA_DIST += tests/unit/mock_evlist.h tests/fuzz/corpus/fuzz_ring
