libdaemon_a_SOURCES += daemon/context/ksyms.c daemon/context/ksyms.h
