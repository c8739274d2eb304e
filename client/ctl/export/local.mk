# Profiles: the names of frames, and the formats.
libctl_a_SOURCES += \
	client/ctl/export/flamegraph.c \
	client/ctl/export/profile.c client/ctl/export/profile.h \
	client/ctl/symbols/perf_map.c client/ctl/symbols/perf_map.h \
	client/ctl/symbols/rust_name.c \
	client/ctl/symbols/symbol_name.h
EXTRA_DIST += client/ctl/export/flamegraph.js client/ctl/export/pprof.proto
BUILT_SOURCES += flamegraph_script.inc
CLEANFILES += flamegraph_script.inc

# Each line becomes a string of C.
flamegraph_script.inc: client/ctl/export/flamegraph.js
	$(AM_V_GEN)sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $< > $@

if HAVE_DW
libctl_a_SOURCES += \
	client/ctl/symbols/function_table.c client/ctl/symbols/function_table.h \
	client/ctl/symbols/symbol_name.c

unit_tests += tests/unit/test_names
tests_unit_test_names_LDADD = $(ctl_libs) $(CMOCKA_LIBS)
endif

fuzzers += tests/fuzz/fuzz_names
tests_fuzz_fuzz_names_LDADD = $(ctl_libs)
tests_fuzz_fuzz_names_LDFLAGS = -fsanitize=fuzzer

if HAVE_PROTOBUF
if HAVE_ZLIB
libctl_a_SOURCES += client/ctl/export/pprof.c
nodist_libctl_a_SOURCES += proto/pprof.pb-c.c proto/pprof.pb-c.h
BUILT_SOURCES += proto/pprof.pb-c.h
CLEANFILES += proto/pprof.pb-c.c proto/pprof.pb-c.h
libctl_a_CPPFLAGS += $(PROTOBUF_CFLAGS) $(ZLIB_CFLAGS)
ctl_libs += $(PROTOBUF_LIBS) $(ZLIB_LIBS)
endif
endif

proto/pprof.pb-c.c: proto/pprof.pb-c.h ;
proto/pprof.pb-c.h: client/ctl/export/pprof.proto
	$(AM_V_at)$(MKDIR_P) proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(<D) --c_out=proto $<
