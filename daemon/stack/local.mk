libdaemon_a_SOURCES += \
	daemon/stack/bpf_list.c daemon/stack/bpf_list.h \
	daemon/stack/kallsyms.c daemon/stack/kallsyms.h \
	daemon/stack/ksyms.c daemon/stack/ksyms.h \
	daemon/stack/maps.c daemon/stack/maps.h \
	daemon/stack/stack.c daemon/stack/stack.h

unit_tests += tests/unit/test_ksyms tests/unit/test_maps
