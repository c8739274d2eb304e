libdaemon_a_SOURCES += \
	daemon/stream/plan.c daemon/stream/plan.h \
	daemon/stream/plan_text.c \
	daemon/stream/plan_value.c daemon/stream/plan_value.h

libdaemon_a_SOURCES += \
	daemon/stream/inquiry.c \
	daemon/stream/witness.c daemon/stream/witness_roll.c daemon/stream/witness_state.h
