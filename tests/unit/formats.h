/* Spells format files for tests. */
#pragma once

#include "format/format.h"

#define FORMAT_FIELD(declaration, offset, size, is_signed)                                         \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

/* clang-format off */
#define FORMAT(fields, print) \
	"name: test\nID: 7\nformat:\n" \
	FORMAT_FIELD("unsigned char common_flags", 2, 1, 0) \
	FORMAT_FIELD("int common_pid", 4, 4, 1) \
	"\n" fields "\nprint fmt: " print "\n"

/* One field of each kind that filters tell apart. */
#define EVENT_FORMAT FORMAT( \
	FORMAT_FIELD("int state", 8, 4, 1) \
	FORMAT_FIELD("int sig", 12, 4, 1) \
	FORMAT_FIELD("long ret", 16, 8, 1) \
	FORMAT_FIELD("int error", 24, 4, 1) \
	FORMAT_FIELD("__u16 port", 28, 2, 0) \
	FORMAT_FIELD("__u16 mode", 30, 2, 0) \
	FORMAT_FIELD("__u8 addr[4]", 32, 4, 0) \
	FORMAT_FIELD("dev_t dev", 36, 4, 0) \
	FORMAT_FIELD("char name[16]", 40, 16, 0) \
	FORMAT_FIELD("__data_loc char[] path", 56, 4, 0) \
	FORMAT_FIELD("bool ok", 60, 1, 0) \
	FORMAT_FIELD("unsigned long args[2]", 64, 16, 0) \
	FORMAT_FIELD("const char * why", 80, 8, 0) \
	FORMAT_FIELD("void * site", 88, 8, 0), \
	"\"%s %s %pI4\", __print_symbolic(REC->state, { 1, \"UP\" }, { 2, \"GOING DOWN\" }), " \
	"__print_flags(REC->mode, \"|\", { 1, \"READ\" }, { 4, \"EXEC\" }), REC->addr")

#define SYSCALL_NAME "syscalls:sys_enter_openat"
#define SYSCALL_FORMAT FORMAT( \
	FORMAT_FIELD("int __syscall_nr", 8, 4, 1) \
	FORMAT_FIELD("int dfd", 16, 8, 0) \
	FORMAT_FIELD("const char * filename", 24, 8, 0) \
	FORMAT_FIELD("int flags", 32, 8, 0) \
	FORMAT_FIELD("unsigned int fd", 40, 8, 0) \
	FORMAT_FIELD("off_t offset", 48, 8, 0) \
	FORMAT_FIELD("__data_loc char[] __filename_val", 56, 4, 0), "\"\"")
/* clang-format on */
