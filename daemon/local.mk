sbin_PROGRAMS += tracepointd
tracepointd_SOURCES = \
	daemon/config_watch.c daemon/config_watch.h \
	daemon/diagnosis.c daemon/diagnosis.h \
	daemon/in_container.c daemon/in_container.h \
	daemon/main.c \
	daemon/notify.c daemon/notify.h \
	daemon/one_shot.c daemon/one_shot.h \
	daemon/options.c daemon/options.h \
	daemon/platform.c daemon/platform.h \
	daemon/self_test.c daemon/self_test.h \
	daemon/service.c daemon/service.h
tracepointd_LDADD = $(daemon_libs)
