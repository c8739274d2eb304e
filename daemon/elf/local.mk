libdaemon_a_SOURCES += daemon/elf/protocol.h

# The parser is in a library of its own, so that the daemon cannot link it by mistake.
if HAVE_ELF
noinst_LIBRARIES += libelfsites.a
libelfsites_a_SOURCES = \
	daemon/elf/elf_file.c daemon/elf/elf_file.h \
	daemon/elf/functions.c \
	daemon/elf/ifunc.c daemon/elf/ifunc.h \
	daemon/elf/markers.c \
	daemon/elf/operand.c daemon/elf/operand.h \
	daemon/elf/sites.c daemon/elf/sites.h \
	daemon/elf/symbols.c daemon/elf/symbols.h \
	daemon/elf/x86_entry.c daemon/elf/x86_entry.h
# libstdc++ demangles. Named like this, it needs no C++ compiler.
elf_libs = libelfsites.a libdaemon.a libcommon.a $(ELF_LIBS) -l:libstdc++.so.6

pkglibexec_PROGRAMS = tracepointd-elf
tracepointd_elf_SOURCES = daemon/elf/main.c
tracepointd_elf_LDADD = $(elf_libs)

fuzzers += tests/fuzz/fuzz_elf
tests_fuzz_fuzz_elf_LDADD = $(elf_libs)
tests_fuzz_fuzz_elf_LDFLAGS = -fsanitize=fuzzer
unit_tests += tests/unit/test_elf
tests_unit_test_elf_LDADD = $(elf_libs) $(CMOCKA_LIBS) -ldl
endif
