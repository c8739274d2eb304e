libdaemon_a_SOURCES += \
	daemon/format/bits.h \
	daemon/format/c_type.c daemon/format/c_type.h \
	daemon/format/constants.c daemon/format/constants.h \
	daemon/format/conventions.c daemon/format/conventions.h \
	daemon/format/event_format.c daemon/format/event_format.h \
	daemon/format/expr.c daemon/format/expr.h \
	daemon/format/format.c daemon/format/format.h \
	daemon/format/print_line.c daemon/format/print_line.h \
	daemon/format/value_names.c daemon/format/value_names.h

fuzzers += tests/fuzz/fuzz_format
EXTRA_DIST += tests/unit/formats.h
