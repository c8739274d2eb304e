libdaemon_a_SOURCES += \
	daemon/schema/bits.h \
	daemon/schema/c_type.c daemon/schema/c_type.h \
	daemon/schema/constants.c daemon/schema/constants.h \
	daemon/schema/conventions.c daemon/schema/conventions.h \
	daemon/schema/describe.c daemon/schema/describe.h \
	daemon/schema/expr.c daemon/schema/expr.h \
	daemon/schema/filter.c daemon/schema/filter.h \
	daemon/schema/filter_tree.c daemon/schema/filter_tree.h \
	daemon/schema/filter_value.c \
	daemon/schema/format.c daemon/schema/format.h \
	daemon/schema/legend.c daemon/schema/legend.h \
	daemon/schema/mount.c daemon/schema/mount.h \
	daemon/schema/predicate.c \
	daemon/schema/print_line.c daemon/schema/print_line.h \
	daemon/schema/span.h \
	daemon/schema/tracefs.c daemon/schema/tracefs.h \
	daemon/schema/tracepoint.c daemon/schema/tracepoint.h

unit_tests += tests/unit/test_filter tests/unit/test_plan tests/unit/test_tracefs
fuzzers += tests/fuzz/fuzz_filter tests/fuzz/fuzz_format
EXTRA_DIST += tests/unit/encode.h tests/unit/formats.h \
	tests/fuzz/corpus/fuzz_filter tests/fuzz/corpus/fuzz_format

noinst_PROGRAMS += tests/system/encode_formats
tests_system_encode_formats_LDADD = $(daemon_libs)

dist_pkgdata_DATA = docs/records.schema.json
