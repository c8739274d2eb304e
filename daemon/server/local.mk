libdaemon_a_SOURCES += \
	daemon/server/call.c daemon/server/call.h \
	daemon/server/client.c daemon/server/client.h \
	daemon/server/identity.c daemon/server/identity.h \
	daemon/server/listeners.c daemon/server/listeners.h \
	daemon/server/method_catalog.c \
	daemon/server/method_control.c \
	daemon/server/method_status.c \
	daemon/server/method_subscribe.c \
	daemon/server/methods.c daemon/server/methods.h \
	daemon/server/peer.c daemon/server/peer.h \
	daemon/server/request.c daemon/server/request.h \
	daemon/server/request_budget.c daemon/server/request_budget.h \
	daemon/server/server.c daemon/server/server.h \
	daemon/server/trace_params.c daemon/server/trace_params.h \
	daemon/server/users.c daemon/server/users.h \
	daemon/server/visible_subs.c daemon/server/visible_subs.h

fuzzers += tests/fuzz/fuzz_request
EXTRA_DIST += tests/fuzz/corpus/fuzz_request
