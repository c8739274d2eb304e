libdaemon_a_SOURCES += \
	daemon/stream/plan.c daemon/stream/plan.h \
	daemon/stream/plan_text.c \
	daemon/stream/plan_value.c daemon/stream/plan_value.h

libdaemon_a_SOURCES += \
	daemon/stream/inquiry.c \
	daemon/stream/witness.c daemon/stream/witness.h daemon/stream/witness_roll.c \
	daemon/stream/witness_state.h

libdaemon_a_SOURCES += \
	daemon/stream/audience.c daemon/stream/audience.h \
	daemon/stream/backlog.c daemon/stream/backlog.h \
	daemon/stream/channel.c daemon/stream/channel.h \
	daemon/stream/cursor.c daemon/stream/cursor.h \
	daemon/stream/encoder.c daemon/stream/encoder.h \
	daemon/stream/histogram.c daemon/stream/histogram.h \
	daemon/stream/hub.c daemon/stream/hub.h \
	daemon/stream/limiter.c daemon/stream/limiter.h \
	daemon/stream/notices.c daemon/stream/notices.h \
	daemon/stream/operand.c daemon/stream/operand.h \
	daemon/stream/pairs.c daemon/stream/pairs.h \
	daemon/stream/reader.c daemon/stream/reader.h \
	daemon/stream/selection.c daemon/stream/selection.h \
	daemon/stream/subscription.c daemon/stream/subscription.h \
	daemon/stream/summary.c daemon/stream/summary.h \
	daemon/stream/tally.c daemon/stream/tally.h \
	daemon/stream/wallclock.c daemon/stream/wallclock.h \
	daemon/stream/hit.h

unit_tests += tests/unit/test_pairs tests/unit/test_summary
EXTRA_DIST += tests/unit/hits.h
libdaemon_a_SOURCES += \
	daemon/stream/inquiry_companion.c daemon/stream/inquiry_errand.c \
	daemon/stream/inquiry_facts.c daemon/stream/inquiry_probes.c \
	daemon/stream/inquiry_stack.c daemon/stream/inquiry_state.h \
	daemon/stream/inquiry_vigil.c daemon/stream/witness_cgroups.c
unit_tests += tests/unit/test_ledger
