libdaemon_a_SOURCES += daemon/sandbox/sandbox.h daemon/sandbox/sandbox_run.c
if HAVE_ELF
libdaemon_a_SOURCES += daemon/sandbox/sandbox_enter.c
endif
