libdaemon_a_SOURCES += daemon/context/ksyms.c daemon/context/ksyms.h
libdaemon_a_SOURCES += \
	daemon/context/census.c daemon/context/census.h \
	daemon/context/hash.h \
	daemon/context/ids.h \
	daemon/context/procfs.c daemon/context/procfs.h \
	daemon/context/sideband.c daemon/context/sideband.h \
	daemon/context/tasks.c daemon/context/tasks.h
unit_tests += tests/unit/test_ksyms
