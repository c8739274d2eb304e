libdaemon_a_SOURCES += \
	daemon/source/mount.c daemon/source/mount.h \
	daemon/source/source.c daemon/source/source.h \
	daemon/source/source_cpu_clock.c \
	daemon/source/source_list.c daemon/source/source_list.h \
	daemon/source/source_tracepoint.c \
	daemon/source/tracefs.c daemon/source/tracefs.h

unit_tests += tests/unit/test_tracefs
