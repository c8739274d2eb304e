libdaemon_a_SOURCES += \
	daemon/stream/plan.c daemon/stream/plan.h \
	daemon/stream/plan_text.c \
	daemon/stream/plan_value.c daemon/stream/plan_value.h
