libdaemon_a_SOURCES += \
	daemon/base/blob.h \
	daemon/base/cleanup.h \
	daemon/base/clock.h \
	daemon/base/cpuset.c daemon/base/cpuset.h \
	daemon/base/error.c daemon/base/error.h \
	daemon/base/file.c daemon/base/file.h \
	daemon/base/json_pick.c daemon/base/json_pick.h \
	daemon/base/list.h \
	daemon/base/json_strict.h \
	daemon/base/log.c daemon/base/log.h \
	daemon/base/loop.h \
	daemon/base/memory.c daemon/base/memory.h \
	daemon/base/mountinfo.c daemon/base/mountinfo.h \
	daemon/base/put.c daemon/base/put.h \
	daemon/base/ref.h \
	daemon/base/service_manager.c daemon/base/service_manager.h \
	daemon/base/strv.c daemon/base/strv.h \
	daemon/base/suggest.c daemon/base/suggest.h \
	daemon/base/table.c daemon/base/table.h \
	daemon/base/text.c daemon/base/text.h \
	daemon/base/util.h \
	daemon/base/wallclock.c daemon/base/wallclock.h \
	daemon/base/worker.c daemon/base/worker.h

unit_tests += tests/unit/test_base
