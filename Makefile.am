# One non-recursive build. Each directory lists its own files in a local.mk.

ACLOCAL_AMFLAGS = -I build-aux
AM_DEFAULT_SOURCE_EXT = .c
AM_CPPFLAGS = -include config.h -I$(srcdir) -I$(srcdir)/daemon -I$(srcdir)/client \
	-I$(srcdir)/client/lib \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' $(ELF_CFLAGS) \
	$(EVENT_CFLAGS) $(SYSTEMD_CFLAGS) $(JSON_CFLAGS) $(BPF_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)

bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
EXTRA_DIST = LICENSE debian deploy docs scripts .ci .clang-format .clang-tidy .dockerignore .flake8 \
	.gitignore
CLEANFILES =
BUILT_SOURCES =
nodist_libctl_a_SOURCES =

# All of the daemon but main(), so that tests can link any part of it.
noinst_LIBRARIES = libdaemon.a
libdaemon_a_SOURCES =
daemon_libs = libdaemon.a libcommon.a $(EVENT_LIBS) $(SYSTEMD_LIBS) $(JSON_LIBS) $(BPF_LIBS)

# A program added to one of these is built from the .c file of its name and linked with LDADD.
unit_tests =
fuzzers =
LDADD = $(daemon_libs) $(CMOCKA_LIBS) $(if $(filter $(fuzzers),$@),-fsanitize=fuzzer)
if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS = $(unit_tests)
endif
if FUZZERS
noinst_PROGRAMS += $(fuzzers)
endif

include common/local.mk
include daemon/base/local.mk
include daemon/config/local.mk
include daemon/format/local.mk
include daemon/perf/local.mk
include daemon/filter/local.mk
include daemon/stack/local.mk
include daemon/stream/local.mk
include daemon/fetch/local.mk
include daemon/sandbox/local.mk
include daemon/elf/local.mk
include daemon/source/local.mk
include daemon/unwind/local.mk
include daemon/process/local.mk
include daemon/scope/local.mk
include daemon/aggregate/local.mk
include daemon/encode/local.mk
include daemon/engine/local.mk
include daemon/server/local.mk
include daemon/local.mk
include client/local.mk
include client/ctl/otlp/local.mk
include client/ctl/export/local.mk
include conf/local.mk
include systemd/local.mk
include man/local.mk
include tests/local.mk

# Automake makes these first only for `all`, `check` and `install`, and not for a named program.
$(libctl_a_OBJECTS): | $(BUILT_SOURCES)

# For scripts/lint
print-compiler-flags: $(BUILT_SOURCES)
	@echo $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(AM_CFLAGS)

.PHONY: print-compiler-flags
