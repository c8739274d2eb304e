# What the daemon and the client share. It depends on neither.
noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/comparison.c common/comparison.h \
	common/constant_names.h \
	common/filter_glob.c \
	common/filter_syntax.c common/filter_syntax.h \
	common/demangle.c common/demangle.h \
	common/counter_estimate.h \
	common/member_name.h \
	common/span.h \
	common/units.c common/units.h \
	common/utf8.h

unit_tests += tests/unit/test_units
tests_unit_test_units_LDADD = libcommon.a $(CMOCKA_LIBS)
