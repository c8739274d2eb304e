libdaemon_a_SOURCES += \
	daemon/encode/context_encoder.c daemon/encode/context_encoder.h \
	daemon/encode/describe.c daemon/encode/describe.h \
	daemon/encode/encoder.c daemon/encode/encoder.h \
	daemon/encode/field_encoder.c daemon/encode/field_encoder.h \
	daemon/encode/field_text.c \
	daemon/encode/field_value.c daemon/encode/field_value.h \
	daemon/encode/json_extras.c daemon/encode/json_extras.h \
	daemon/encode/summary_encoder.c daemon/encode/summary_encoder.h

unit_tests += tests/unit/test_field_encoder
EXTRA_DIST += tests/unit/encode.h

noinst_PROGRAMS += tests/system/encode_formats
tests_system_encode_formats_LDADD = $(daemon_libs)

dist_pkgdata_DATA = docs/records.schema.json
