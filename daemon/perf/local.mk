libdaemon_a_SOURCES += \
	daemon/perf/bell.c daemon/perf/bell.h \
	daemon/perf/cpus.c daemon/perf/cpus.h \
	daemon/perf/explain.c daemon/perf/explain.h \
	daemon/perf/feed.c daemon/perf/feed.h daemon/perf/feed_open.c daemon/perf/feed_switch.c \
	daemon/perf/feed_peek.c \
	daemon/perf/lane.c daemon/perf/lane.h \
	daemon/perf/merge.c daemon/perf/merge.h \
	daemon/perf/pump.c daemon/perf/pump.h \
	daemon/perf/ring.c daemon/perf/ring.h \
	daemon/perf/sample.c daemon/perf/sample.h \
	daemon/perf/tap.c daemon/perf/tap.h \
	daemon/perf/whoami.c daemon/perf/whoami.h

unit_tests += tests/unit/test_rings
fuzzers += tests/fuzz/fuzz_ring
EXTRA_DIST += tests/unit/mock_feed.h tests/fuzz/corpus/fuzz_ring
