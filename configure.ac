AC_INIT([tracepointd], [0.2.0])
AC_CONFIG_SRCDIR([daemon/base/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])
AM_MISSING_PROG([SCDOC], [scdoc])

PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([EVENT_HTTP], [libevent_extra >= 2.1 libevent_core])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([JSON], [json-c >= 0.14])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing: install uthash-dev])])

dnl TPD_OPTIONAL(VARIABLE, package, what it is for): used when found, unless --without-package.
AC_DEFUN([TPD_OPTIONAL], [
	AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [leave out $3])])
	wanted=${AS_TR_SH([with_$2]):-auto}
	AS_IF([test "$wanted" != no],
	      [PKG_CHECK_MODULES([$1], [$2],
				 [wanted=yes; AC_DEFINE([HAVE_$1], [1], [$2 is available])],
				 [AS_IF([test "$wanted" = yes], [AC_MSG_ERROR([$2 is missing])],
					[AC_MSG_WARN([$2 is missing: leaving out $3])])])])
	AM_CONDITIONAL([HAVE_$1], [test "$wanted" = yes])
])
TPD_OPTIONAL([BPF], [libbpf], [the names and types of kernel parameters, from BTF])
TPD_OPTIONAL([DW], [libdw], [unwind = dwarf, and names for user stack frames])
dnl The helper that reads ELF files knows these two kinds of CPU.
AS_CASE([$host_cpu], [x86_64|aarch64], [], [with_libelf=no])
TPD_OPTIONAL([ELF], [libelf], [uprobes and USDT markers])
TPD_OPTIONAL([NATS], [libnats], [forwarding to NATS])
TPD_OPTIONAL([SQLITE], [sqlite3], [history])
TPD_OPTIONAL([CURL], [libcurl], [forwarding over OTLP])
TPD_OPTIONAL([PROTOBUF], [libprotobuf-c], [OTLP and pprof])
TPD_OPTIONAL([ZLIB], [zlib], [OTLP and pprof])
AM_CONDITIONAL([HAVE_OTLP], [test -z "$HAVE_CURL_TRUE$HAVE_PROTOBUF_TRUE$HAVE_ZLIB_TRUE"])
AM_COND_IF([HAVE_OTLP], [AC_DEFINE([HAVE_OTLP], [1], [all that OTLP needs is available])])
AM_MISSING_PROG([PROTOC_C], [protoc-c])
TPD_OPTIONAL([CMOCKA], [cmocka], [the unit tests])

dnl TPD_DIRECTORY(variable, default, what goes there). The defaults follow the prefix.
AC_DEFUN([TPD_DIRECTORY], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [for $3 @<:@$2@:>@])],
		    [$1=$withval], [$1='$2'])
	AC_SUBST([$1])
])
TPD_DIRECTORY([systemdunitdir], [${prefix}/lib/systemd/system], [systemd units])
TPD_DIRECTORY([sysusersdir], [${prefix}/lib/sysusers.d], [the sysusers file])
TPD_DIRECTORY([bashcompletiondir], [${datadir}/bash-completion/completions], [bash completion])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
-Wwrite-strings -Wundef -Wvla -Wpointer-arith -Wno-unused-parameter"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
					    [build with ASan and UBSan, or with ThreadSanitizer])])
AS_CASE([$enable_sanitizers], [''|yes|no], [], [thread], [SANITIZER_CFLAGS=-fsanitize=thread],
	[AC_MSG_ERROR([--enable-sanitizers takes yes, no or thread])])
AC_ARG_ENABLE([fuzzers],
	      [AS_HELP_STRING([--enable-fuzzers], [build the libFuzzer targets (needs CC=clang)])])
AS_IF([test "$enable_sanitizers" = yes || test "$enable_fuzzers" = yes],
      [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AS_IF([test "$enable_fuzzers" = yes], [SANITIZER_CFLAGS="$SANITIZER_CFLAGS -fsanitize=fuzzer-no-link"])
AC_SUBST([SANITIZER_CFLAGS])
AM_CONDITIONAL([FUZZERS], [test "$enable_fuzzers" = yes])

AC_CONFIG_FILES([Makefile client/lib/libtracepointd.pc])
AC_OUTPUT
