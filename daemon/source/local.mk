libdaemon_a_SOURCES += \
	daemon/source/mount.c daemon/source/mount.h \
	daemon/source/source_list.c daemon/source/source_list.h \
	daemon/source/tracefs.c daemon/source/tracefs.h

unit_tests += tests/unit/test_tracefs
