libdaemon_a_SOURCES += \
	daemon/aggregate/group_table.c daemon/aggregate/group_table.h \
	daemon/aggregate/having.c daemon/aggregate/having.h \
	daemon/aggregate/histogram.c daemon/aggregate/histogram.h \
	daemon/aggregate/keep.c daemon/aggregate/keep.h \
	daemon/aggregate/key_expr.c daemon/aggregate/key_expr.h \
	daemon/aggregate/pairs.c daemon/aggregate/pairs.h \
	daemon/aggregate/summary.c daemon/aggregate/summary.h

unit_tests += tests/unit/test_pairs tests/unit/test_summary
fuzzers += tests/fuzz/fuzz_keep
EXTRA_DIST += tests/unit/hits.h
