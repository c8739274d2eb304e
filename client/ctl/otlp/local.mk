# libcurl is not linked: net/http.c loads it.
EXTRA_DIST += client/ctl/otlp/otlp.proto
if HAVE_OTLP
libctl_a_SOURCES += \
	client/ctl/net/http.c client/ctl/net/http.h \
	client/ctl/otlp/logs.c client/ctl/otlp/logs.h \
	client/ctl/otlp/message.c client/ctl/otlp/message.h \
	client/ctl/otlp/metrics.c client/ctl/otlp/metrics.h \
	client/ctl/otlp/request.c client/ctl/otlp/request.h \
	client/ctl/sink/otlp.c \
	client/ctl/sink/refusals.c client/ctl/sink/refusals.h
nodist_libctl_a_SOURCES += proto/otlp.pb-c.c proto/otlp.pb-c.h
BUILT_SOURCES += proto/otlp.pb-c.h
CLEANFILES += proto/otlp.pb-c.c proto/otlp.pb-c.h
libctl_a_CPPFLAGS += $(CURL_CFLAGS) $(PROTOBUF_CFLAGS)
ctl_libs += $(PROTOBUF_LIBS)

fuzzers += tests/fuzz/fuzz_otlp
tests_fuzz_fuzz_otlp_LDADD = $(ctl_libs)
tests_fuzz_fuzz_otlp_LDFLAGS = -fsanitize=fuzzer
endif

proto/otlp.pb-c.c: proto/otlp.pb-c.h ;
proto/otlp.pb-c.h: client/ctl/otlp/otlp.proto
	$(AM_V_at)$(MKDIR_P) proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(<D) --c_out=proto $<
