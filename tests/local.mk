# Traced programs are built without sanitizers, which would add system calls of their own.
plain_cflags = -std=gnu11 -pthread $(WARNING_CFLAGS)

noinst_PROGRAMS += tests/system/workload
tests_system_workload_SOURCES = tests/system/workload.c
tests_system_workload_CFLAGS = $(plain_cflags)
tests_system_workload_LDADD =

EXTRA_DIST += tests/fuzz/corpus tests/system/otlp_receiver.proto
EXTRA_DIST += tests/pytest.ini tests/conftest.py tests/guest/run tests/guest/build-image \
	tests/guest/add-kernel tests/guest/cross-build tests/guest/soak \
	$(wildcard $(srcdir)/tests/system/*.py $(srcdir)/tests/guest/*.py)
EXTRA_DIST += tests/system/prometheus-alerts-test.yml
EXTRA_DIST += tests/compat/samples tests/compat/histories $(wildcard $(srcdir)/tests/compat/*.py)

EXTRA_PROGRAMS += tests/bench/floor
CLEANFILES += tests/bench/floor
tests_bench_floor_LDADD = libdaemon.a
EXTRA_DIST += tests/bench/run tests/bench/shop.cpp $(wildcard $(srcdir)/tests/bench/*.py)

# make bench BENCH='flood rest --rounds 5 --chart docs/chart.svg' (paths from the source tree)
bench: all
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/floor
	TRACEPOINTD_BUILD=$(abs_builddir) $(srcdir)/tests/bench/run $(BENCH)

.PHONY: bench

# Its stack must show every function.
noinst_PROGRAMS += tests/system/actor
tests_system_actor_SOURCES = tests/system/actor.c
tests_system_actor_CFLAGS = $(plain_cflags) -fno-omit-frame-pointer -fno-inline \
	-fno-optimize-sibling-calls
tests_system_actor_LDFLAGS = -Wl,--build-id
tests_system_actor_LDADD =

# As root: make soak SOAK='--seconds 60 --seed 7'
soak: all
	TRACEPOINTD_BUILD=$(abs_builddir) /usr/bin/python3 $(srcdir)/tests/system/soak.py $(SOAK)

.PHONY: soak

noinst_PROGRAMS += tests/system/pretend
tests_system_pretend_CFLAGS = $(plain_cflags) -fPIC
tests_system_pretend_LDFLAGS = -Wc,-shared
tests_system_pretend_LDADD = -ldl

# The same program twice, with its functions in other places.
noinst_PROGRAMS += tests/system/probed tests/system/probed-fixed
tests_system_probed_SOURCES = tests/system/probed.c tests/system/probed.h tests/system/probed_twin.c
tests_system_probed_CFLAGS = $(plain_cflags) -fPIE
tests_system_probed_LDFLAGS = -pie
tests_system_probed_LDADD =
tests_system_probed_fixed_SOURCES = $(tests_system_probed_SOURCES)
tests_system_probed_fixed_CFLAGS = $(plain_cflags) -fno-PIE
tests_system_probed_fixed_LDFLAGS = -Wc,-no-pie
tests_system_probed_fixed_LDADD =

noinst_PROGRAMS += tests/system/callee
tests_system_callee_CFLAGS = $(plain_cflags)
tests_system_callee_LDADD =

noinst_PROGRAMS += tests/system/unwound
tests_system_unwound_CFLAGS = $(plain_cflags) -fomit-frame-pointer
tests_system_unwound_LDFLAGS = -Wl,--build-id
tests_system_unwound_LDADD =
# Its variables and functions have fixed addresses, for breakpoints.
noinst_PROGRAMS += tests/system/counted
tests_system_counted_CFLAGS = $(plain_cflags) -fno-PIE -fno-omit-frame-pointer
tests_system_counted_LDFLAGS = -Wc,-no-pie
tests_system_counted_LDADD =
