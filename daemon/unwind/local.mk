libdaemon_a_SOURCES += \
	daemon/unwind/helper.c daemon/unwind/helper.h \
	daemon/unwind/mapped_file.c daemon/unwind/mapped_file.h \
	daemon/unwind/rules.h \
	daemon/unwind/unwinder.c daemon/unwind/unwinder.h \
	daemon/unwind/walk.c daemon/unwind/walk.h

fuzzers += tests/fuzz/fuzz_unwind

# The reader of CFI is in a library of its own, so that the daemon cannot link it by mistake.
if HAVE_ELF
if HAVE_DW
noinst_LIBRARIES += libcfi.a
libcfi_a_SOURCES = daemon/unwind/cfi.c daemon/unwind/cfi.h
libcfi_a_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS)
cfi_libs = libcfi.a libelfsites.a libdaemon.a libcommon.a $(DW_LIBS) $(ELF_LIBS)

pkglibexec_PROGRAMS += tracepointd-unwind
tracepointd_unwind_SOURCES = daemon/unwind/main.c
tracepointd_unwind_LDADD = $(cfi_libs)
endif
endif
