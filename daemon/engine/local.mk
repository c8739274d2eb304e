libdaemon_a_SOURCES += \
	daemon/engine/engine.c daemon/engine/engine.h \
	daemon/engine/engine_state.h \
	daemon/engine/evlist_builder.c daemon/engine/evlist_builder.h \
	daemon/engine/groups.c daemon/engine/groups.h \
	daemon/engine/host_monitor.c daemon/engine/host_monitor.h \
	daemon/engine/planner.c daemon/engine/planner.h \
	daemon/engine/probe_monitor.c daemon/engine/probe_monitor.h \
	daemon/engine/rate_limit.c daemon/engine/rate_limit.h \
	daemon/engine/reload_report.c daemon/engine/reload_report.h \
	daemon/engine/runtime.h \
	daemon/engine/sideband_set.c daemon/engine/sideband_set.h \
	daemon/engine/sub_op.c daemon/engine/sub_op.h \
	daemon/engine/subscription.c daemon/engine/subscription.h \
	daemon/engine/subscription_run.c \
	daemon/engine/transaction.c daemon/engine/transaction.h
