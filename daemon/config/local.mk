libdaemon_a_SOURCES += \
	daemon/config/config.c daemon/config/config.h \
	daemon/config/config_triggers.c \
	daemon/config/ini.c daemon/config/ini.h \
	daemon/config/keys.c daemon/config/keys.h \
	daemon/config/spec.c daemon/config/spec.h

unit_tests += tests/unit/test_config
fuzzers += tests/fuzz/fuzz_config
EXTRA_DIST += tests/fuzz/corpus/fuzz_config
