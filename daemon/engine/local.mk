libdaemon_a_SOURCES += \
	daemon/engine/engine.c daemon/engine/engine.h \
	daemon/engine/evlist_builder.c daemon/engine/evlist_builder.h \
	daemon/engine/groups.c daemon/engine/groups.h \
	daemon/engine/host.c daemon/engine/host.h \
	daemon/engine/instance.c daemon/engine/instance.h \
	daemon/engine/limiter.c daemon/engine/limiter.h \
	daemon/engine/planner.c daemon/engine/planner.h \
	daemon/engine/reload_report.c daemon/engine/reload_report.h \
	daemon/engine/runtime.h \
	daemon/engine/sub_op.c daemon/engine/sub_op.h \
	daemon/engine/subscription.c daemon/engine/subscription.h \
	daemon/engine/transaction.c daemon/engine/transaction.h
