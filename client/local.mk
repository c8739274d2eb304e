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
libtracepointd_la_LDFLAGS = -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/client/lib/libtracepointd.sym
EXTRA_libtracepointd_la_DEPENDENCIES = client/lib/libtracepointd.sym
include_HEADERS = client/lib/tracepointd.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = client/lib/libtracepointd.pc
EXTRA_DIST += client/lib/libtracepointd.sym

# All of tracepointctl but main(), so that tests can link any part of it.
noinst_LIBRARIES += libctl.a
libctl_a_SOURCES = \
	client/ctl/address.c client/ctl/address.h \
	client/ctl/args.c client/ctl/args.h \
	client/ctl/backoff.h \
	client/ctl/batch.c client/ctl/batch.h \
	client/ctl/child.c client/ctl/child.h \
	client/ctl/cmd_describe.c \
	client/ctl/cmd_export.c \
	client/ctl/cmd_forward.c \
	client/ctl/cmd_list.c \
	client/ctl/cmd_mark.c \
	client/ctl/cmd_metrics.c \
	client/ctl/cmd_pause.c \
	client/ctl/cmd_reload.c \
	client/ctl/cmd_show.c \
	client/ctl/cmd_status.c \
	client/ctl/cmd_tail.c \
	client/ctl/cmd_top.c \
	client/ctl/cmd_trace.c \
	client/ctl/cmd_verify.c \
	client/ctl/ctl.c client/ctl/ctl.h \
	client/ctl/cursor_file.c client/ctl/cursor_file.h \
	client/ctl/export.h \
	client/ctl/export_chrome.c \
	client/ctl/export_folded.c \
	client/ctl/help.c client/ctl/help.h \
	client/ctl/nats.c client/ctl/nats.h \
	client/ctl/output.c client/ctl/output.h \
	client/ctl/print.c client/ctl/print.h \
	client/ctl/prometheus.c client/ctl/prometheus.h \
	client/ctl/prometheus_totals.c \
	client/ctl/recipe.c client/ctl/recipe.h \
	client/ctl/request.c client/ctl/request.h \
	client/ctl/saved.c client/ctl/saved.h \
	client/ctl/screen.c client/ctl/screen.h \
	client/ctl/sink.c client/ctl/sink.h \
	client/ctl/sink_journal.c \
	client/ctl/sink_socket.c \
	client/ctl/source.c client/ctl/source.h \
	client/ctl/summary.c client/ctl/summary.h \
	client/ctl/symbols.c client/ctl/symbols.h \
	client/ctl/table.c client/ctl/table.h \
	client/ctl/terminal.c client/ctl/terminal.h \
	client/ctl/top_view.c client/ctl/top_view.h \
	client/ctl/units.c client/ctl/units.h \
	client/ctl/value.c client/ctl/value.h \
	client/ctl/wait.c client/ctl/wait.h \
	client/ctl/fleet.h
if HAVE_NATS
libctl_a_SOURCES += client/ctl/broker.c client/ctl/broker.h client/ctl/fleet.c client/ctl/sink_nats.c
endif
libctl_a_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS) $(NATS_CFLAGS)
ctl_libs = libctl.a libcommon.a libclient.la $(JSON_LIBS) $(EVENT_HTTP_LIBS) $(SYSTEMD_LIBS) $(DW_LIBS) \
	$(NATS_LIBS)

bin_PROGRAMS += tracepointctl
tracepointctl_SOURCES = client/ctl/main.c
tracepointctl_LDADD = $(ctl_libs)

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/follow.c examples/follow.py

unit_tests += tests/unit/test_parser tests/unit/test_ctl_text
fuzzers += tests/fuzz/fuzz_parser
tests_unit_test_parser_LDADD = libclient.la $(CMOCKA_LIBS)
tests_unit_test_ctl_text_LDADD = $(ctl_libs) $(CMOCKA_LIBS)
tests_fuzz_fuzz_parser_LDADD = $(ctl_libs)
tests_fuzz_fuzz_parser_LDFLAGS = -fsanitize=fuzzer
EXTRA_DIST += tests/unit/transcript.h tests/fuzz/corpus/fuzz_parser
