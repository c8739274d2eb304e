libdaemon_a_SOURCES += \
	daemon/engine/engine.c daemon/engine/engine.h \
	daemon/engine/engine_state.h \
	daemon/engine/evlist_builder.c daemon/engine/evlist_builder.h \
	daemon/engine/groups.c daemon/engine/groups.h \
	daemon/engine/host_monitor.c daemon/engine/host_monitor.h \
	daemon/engine/memory_limits.c daemon/engine/memory_limits.h \
	daemon/engine/memory_plan.c daemon/engine/memory_plan.h \
	daemon/engine/offline_check.c daemon/engine/offline_check.h \
	daemon/engine/plan.c daemon/engine/plan.h \
	daemon/engine/planner.c daemon/engine/planner.h \
	daemon/engine/probe_monitor.c daemon/engine/probe_monitor.h \
	daemon/engine/rate_limit.c daemon/engine/rate_limit.h \
	daemon/engine/reload_report.c daemon/engine/reload_report.h \
	daemon/engine/runtime.h \
	daemon/engine/shipped_services.c daemon/engine/shipped_services.h \
	daemon/engine/sideband_set.c daemon/engine/sideband_set.h \
	daemon/engine/sub_op.c daemon/engine/sub_op.h \
	daemon/engine/subscription.c daemon/engine/subscription.h \
	daemon/engine/subscription_counters.c daemon/engine/subscription_counters.h \
	daemon/engine/subscription_run.c \
	daemon/engine/triggers.c daemon/engine/triggers.h \
	daemon/engine/transaction.c daemon/engine/transaction.h

# mock_kernel.c defines what perf_fd.c and others do, so the linker leaves those in the archive.
rig_sources = tests/unit/mock_kernel.c tests/unit/mock_kernel.h tests/unit/rig.c tests/unit/rig.h
unit_tests += tests/unit/test_context tests/unit/test_engine
tests_unit_test_context_SOURCES = tests/unit/test_context.c $(rig_sources)
tests_unit_test_engine_SOURCES = tests/unit/test_engine.c $(rig_sources)
