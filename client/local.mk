# The library's objects. tracepointctl links them in, so that it runs without the shared library.
noinst_LTLIBRARIES = libclient.la
libclient_la_SOURCES = \
	client/lib/connection.c \
	client/lib/holes.c client/lib/holes.h \
	client/lib/ledger.c client/lib/ledger.h \
	client/lib/lines.c client/lib/lines.h \
	client/lib/parser.c \
	client/lib/record.c client/lib/record.h \
	client/lib/resume.c client/lib/resume.h \
	client/lib/scan.c client/lib/scan.h

lib_LTLIBRARIES = libtracepointd.la
libtracepointd_la_SOURCES =
libtracepointd_la_LIBADD = libclient.la
libtracepointd_la_LDFLAGS = -version-info 0:1:0 \
	-Wl,--version-script=$(srcdir)/client/lib/libtracepointd.sym
EXTRA_libtracepointd_la_DEPENDENCIES = client/lib/libtracepointd.sym
include_HEADERS = client/lib/tracepointd.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = client/lib/libtracepointd.pc
EXTRA_DIST += client/lib/libtracepointd.sym

# All of tracepointctl but main(), so that tests can link any part of it.
noinst_LIBRARIES += libctl.a
libctl_a_SOURCES = \
	client/ctl/base/args.c client/ctl/base/args.h \
	client/ctl/base/clock.c client/ctl/base/clock.h \
	client/ctl/base/counter.c client/ctl/base/counter.h \
	client/ctl/base/ctl.c client/ctl/base/ctl.h \
	client/ctl/base/gzip.c client/ctl/base/gzip.h \
	client/ctl/base/library.c client/ctl/base/library.h \
	client/ctl/base/output.c client/ctl/base/output.h \
	client/ctl/base/probe_name.c client/ctl/base/probe_name.h \
	client/ctl/base/screen.c client/ctl/base/screen.h \
	client/ctl/base/terminal.c client/ctl/base/terminal.h \
	client/ctl/base/time_span.c client/ctl/base/time_span.h \
	client/ctl/base/value.c client/ctl/base/value.h \
	client/ctl/base/wait.c client/ctl/base/wait.h \
	client/ctl/cmd/control.c \
	client/ctl/cmd/describe.c \
	client/ctl/cmd/forward.c \
	client/ctl/cmd/history.c \
	client/ctl/cmd/list.c \
	client/ctl/cmd/metrics.c \
	client/ctl/cmd/pipeline.c client/ctl/cmd/pipeline.h \
	client/ctl/cmd/recipe.c client/ctl/cmd/recipe.h \
	client/ctl/cmd/saved.c \
	client/ctl/cmd/status.c \
	client/ctl/cmd/tail.c \
	client/ctl/cmd/top.c \
	client/ctl/cmd/trace.c \
	client/ctl/export/chrome.c \
	client/ctl/export/export.h \
	client/ctl/export/folded.c \
	client/ctl/export/prometheus.c client/ctl/export/prometheus.h \
	client/ctl/history/selection.h client/ctl/history/sql.h \
	client/ctl/input/child.c client/ctl/input/child.h \
	client/ctl/input/cursor_file.c client/ctl/input/cursor_file.h \
	client/ctl/input/daemon.c \
	client/ctl/input/file.c \
	client/ctl/input/input.c client/ctl/input/input.h \
	client/ctl/input/keep.c client/ctl/input/keep.h \
	client/ctl/input/restart_gap.c client/ctl/input/restart_gap.h \
	client/ctl/input/since.c \
	client/ctl/input/trace.c \
	client/ctl/input/unit_names.c client/ctl/input/unit_names.h \
	client/ctl/metric/metric.c client/ctl/metric/metric.h \
	client/ctl/metric/summary_metrics.c client/ctl/metric/summary_metrics.h \
	client/ctl/net/address.c client/ctl/net/address.h \
	client/ctl/net/backoff.h \
	client/ctl/net/nats_config.c client/ctl/net/nats_config.h \
	client/ctl/net/otlp_config.c client/ctl/net/otlp_config.h \
	client/ctl/net/request.c client/ctl/net/request.h \
	client/ctl/net/tls_config.h \
	client/ctl/sink/batch.c client/ctl/sink/batch.h \
	client/ctl/sink/exec.c \
	client/ctl/sink/journal.c \
	client/ctl/sink/journald.c client/ctl/sink/journald.h \
	client/ctl/sink/sink.c client/ctl/sink/sink.h \
	client/ctl/sink/socket.c \
	client/ctl/sink/stdout.c \
	client/ctl/sink/tree.c \
	client/ctl/sink/verify.c \
	client/ctl/symbols/mapped_file.c client/ctl/symbols/mapped_file.h \
	client/ctl/symbols/symbols.c client/ctl/symbols/symbols.h \
	client/ctl/view/context.c client/ctl/view/context.h \
	client/ctl/view/counters.c client/ctl/view/counters.h \
	client/ctl/view/event.c client/ctl/view/event.h \
	client/ctl/view/format.c client/ctl/view/format.h \
	client/ctl/view/line.c client/ctl/view/line.h \
	client/ctl/view/members.h \
	client/ctl/view/print.c client/ctl/view/print.h \
	client/ctl/view/process_tree.c client/ctl/view/process_tree.h \
	client/ctl/view/summary.c client/ctl/view/summary.h \
	client/ctl/view/table.c client/ctl/view/table.h \
	client/ctl/view/top.c client/ctl/view/top.h
if HAVE_SQLITE
libctl_a_SOURCES += \
	client/ctl/history/coverage.c client/ctl/history/coverage.h \
	client/ctl/history/database.c client/ctl/history/database.h \
	client/ctl/history/directory.c client/ctl/history/directory.h \
	client/ctl/history/reader.c client/ctl/history/reader.h \
	client/ctl/history/retention.c client/ctl/history/retention.h \
	client/ctl/history/schema.c client/ctl/history/schema.h \
	client/ctl/history/writer.c client/ctl/history/writer.h \
	client/ctl/history/sql.c \
	client/ctl/input/history.c \
	client/ctl/sink/history.c
endif
if HAVE_NATS
libctl_a_SOURCES += \
	client/ctl/input/nats.c \
	client/ctl/net/libnats.h \
	client/ctl/net/nats_client.c client/ctl/net/nats_client.h \
	client/ctl/sink/nats.c \
	client/ctl/sink/nats_batch.c \
	client/ctl/sink/nats_publisher.c client/ctl/sink/nats_publisher.h
endif
libctl_a_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS) $(SQLITE_CFLAGS) $(NATS_CFLAGS) $(ZLIB_CFLAGS)
# The other libraries are not linked: base/library.h loads them.
ctl_libs = libctl.a libcommon.a libclient.la $(JSON_LIBS) $(EVENT_HTTP_LIBS) $(SQLITE_LIBS) \
	$(ZLIB_LIBS) -ldl

bin_PROGRAMS += tracepointctl
tracepointctl_SOURCES = client/ctl/main.c
tracepointctl_LDADD = $(ctl_libs)

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/follow.c examples/follow.py

unit_tests += tests/unit/test_parser tests/unit/test_ctl_text
fuzzers += tests/fuzz/fuzz_client_keep
tests_fuzz_fuzz_client_keep_LDADD = $(ctl_libs)
tests_fuzz_fuzz_client_keep_LDFLAGS = -fsanitize=fuzzer
fuzzers += tests/fuzz/fuzz_parser
tests_unit_test_parser_LDADD = libclient.la $(CMOCKA_LIBS)
tests_unit_test_ctl_text_LDADD = $(ctl_libs) $(CMOCKA_LIBS)
tests_fuzz_fuzz_parser_LDADD = $(ctl_libs)
tests_fuzz_fuzz_parser_LDFLAGS = -fsanitize=fuzzer
EXTRA_DIST += tests/unit/transcript.h tests/fuzz/corpus/fuzz_parser

unit_tests += tests/unit/test_time_span
fuzzers += tests/fuzz/fuzz_time_span
tests_unit_test_time_span_LDADD = $(ctl_libs) $(CMOCKA_LIBS)
tests_fuzz_fuzz_time_span_LDADD = $(ctl_libs)
tests_fuzz_fuzz_time_span_LDFLAGS = -fsanitize=fuzzer
