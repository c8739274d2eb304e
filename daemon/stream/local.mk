libdaemon_a_SOURCES += \
	daemon/stream/acl.c daemon/stream/acl.h \
	daemon/stream/backlog.c daemon/stream/backlog.h \
	daemon/stream/channel.c daemon/stream/channel.h \
	daemon/stream/channel_registry.c daemon/stream/channel_registry.h \
	daemon/stream/cursor.c daemon/stream/cursor.h \
	daemon/stream/feedback.c daemon/stream/feedback.h \
	daemon/stream/notices.c daemon/stream/notices.h \
	daemon/stream/recorder.c daemon/stream/recorder.h \
	daemon/stream/reader.c daemon/stream/reader.h

unit_tests += tests/unit/test_ledger
