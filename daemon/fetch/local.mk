libdaemon_a_SOURCES += \
	daemon/fetch/divide.c \
	daemon/fetch/fetch.c daemon/fetch/fetch.h \
	daemon/fetch/kernel_types.h \
	daemon/fetch/mount_table.c daemon/fetch/mount_table.h \
	daemon/fetch/output.c \
	daemon/fetch/parameters.c daemon/fetch/parameters.h \
	daemon/fetch/parse.c daemon/fetch/parse.h \
	daemon/fetch/path.c daemon/fetch/path.h \
	daemon/fetch/plan.h \
	daemon/fetch/pushdown.c \
	daemon/fetch/rewrite.c \
	daemon/fetch/type.h \
	daemon/fetch/value.c daemon/fetch/value.h

if HAVE_BPF
libdaemon_a_SOURCES += daemon/fetch/kernel_types.c daemon/fetch/libbpf_compat.h
else
libdaemon_a_SOURCES += daemon/fetch/kernel_types_none.c
endif

unit_tests += tests/unit/test_fetch
fuzzers += tests/fuzz/fuzz_fetch
