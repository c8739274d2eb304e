libdaemon_a_SOURCES += \
	daemon/filter/filter.c daemon/filter/filter.h \
	daemon/filter/filter_tree.c daemon/filter/filter_tree.h \
	daemon/filter/filter_value.c \
	daemon/filter/predicate.c

unit_tests += tests/unit/test_filter
fuzzers += tests/fuzz/fuzz_filter
