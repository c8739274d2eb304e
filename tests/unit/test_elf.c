#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "common/demangle.h"
#include "elf/ifunc.h"
#include "elf/operand.h"
#include "sandbox/sandbox.h"
#include "source/elf_answer.h"
#include "source/rooted_path.h"

static void assert_operands(unsigned machine, const char *arguments, const char *expected)
{
	struct symbol total = { (char[]){ "total" }, .address = 0x5010, .type = STT_OBJECT };
	struct operand_site site = { &(struct symbols){ &total, .count = 1 }, machine, 0x2100 };
	CLEANUP(text_clear) struct text out = { 0 };

	operand_put_all(&site, arguments, &out);
	assert_string_equal(out.data + 1, expected);
}

static void test_x86_operands_become_fetch_arguments(void **state)
{
	assert_operands(EM_X86_64, "-4@%edi 8@%r12 1@%al 2@%r9w -1@%sil 2@%bp",
			"-4@%di 8@%r12 1@%ax 2@%r9 -1@%si 2@%bp");
	assert_operands(EM_X86_64, "8@-24(%rbp) 4@(%rax) 8@0x10(%rsp) -4@$-5 4@$7",
			"8@-24(%bp) 4@+0(%ax) 8@+16(%sp) -4@\\-5 4@\\+7");
	assert_operands(EM_X86_64, "8@total(%rip) 4@total+8(%rip) 4@8+total(%rip)",
			"8@+12048(%ip) 4@+12056(%ip) 4@+12056(%ip)");
	assert_operands(EM_X86_64,
			"1@%ah 8@(%rax,%rdx,8) 8f@%xmm0 8@other(%rip) 16@%rax %rax 8@%fs:8 8@%rdi",
			"? ? ? ? ? ? ? 8@%di");
}

static void test_arm64_operands_become_fetch_arguments(void **state)
{
	assert_operands(EM_AARCH64, "-4@x0 4@w19 8@[sp, 16] -2@[x29, -8] 8@[x1] -4@-5 8@xzr 8@sp",
			"-4@%x0 4@%x19 8@+16(%sp) -2@-8(%x29) 8@+0(%x1) -4@\\-5 8@\\+0 8@%sp");
	assert_operands(EM_AARCH64, "8@[x0, x1, lsl 3] 8@[x0, #:lo12:total] 8@x31 8@x2",
			"? ? ? 8@%x2");
}

static void test_cpp_names_lose_their_types(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNK4shop4Cart5totalEv", "shop::Cart::total" },
		{ "_ZN4shop4CartD2Ev", "shop::Cart::~Cart" },
		{ "_ZN4shop4CartclEPFviE", "shop::Cart::operator()" },
		{ "_ZN4shop4CartltERKS0_", "shop::Cart::operator<" },
		{ "_Z3maxIiEPKcT_", "max<int>" },
		{ "_Znwm", "operator new" },
		{ "_ZN12_GLOBAL__N_14nameB5cxx11Ev", "name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(freep) char *signature = demangle_signature(cases[i][0]);
		CLEANUP(freep) char *name = demangle_name(signature);

		assert_string_equal(name, cases[i][1]);
	}
	assert_null(demangle_signature("i"));
	assert_null(demangle_signature("_Z3foov.cold"));
}

/* The dynamic linker runs the resolvers, and so knows the answer for this CPU. */
static void test_each_ifunc_of_libc_leads_to_the_implementation_in_use(void **state)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
	CLEANUP(symbols_clear) struct symbols symbols = { 0 };
	CLEANUP(freep) char *bytes = NULL;
	struct elf_file file;
	Dl_info loaded, chosen;
	size_t size, checked = 0;

	assert_true(dladdr(dlsym(libc, "getpid"), &loaded));
	assert_int_equal(file_read(AT_FDCWD, loaded.dli_fname, 64 * MIB, &bytes, &size), 0);
	assert_int_equal(elf_file_open(&file, bytes, size, NULL), 0);
	assert_int_equal(symbols_read(&symbols, &file, NULL), 0);
	SYMBOLS_EACH(symbol, &symbols) {
		char *in_use = dlsym(libc, symbol->name);
		uint64_t targets[IFUNC_TARGETS_MAX];

		if (symbol->type != STT_GNU_IFUNC || symbol->is_old_version ||
		    !dladdr(in_use, &chosen) || chosen.dli_fbase != loaded.dli_fbase)
			continue;

		size_t left = ifunc_targets(&file, &symbols, symbol, targets);

		while (left && (char *)loaded.dli_fbase + targets[left - 1] != in_use)
			left--;
		if (!left)
			fail_msg("the implementation of %s is missing", symbol->name);
		checked++;
	}
	assert_true(checked >= 4);
	elf_file_close(&file);
}

static int parse(const char *text)
{
	struct elf_answer *answer = NULL;
	int r = elf_answer_parse(text, strlen(text), 0x1000, &answer, NULL);

	elf_answer_free(answer);
	return r;
}

static void test_a_malformed_answer_is_refused(void **state)
{
	static const char *const malformed[] = {
		"",
		"native\n",
		"native\nf 10 0",
		"other\nf 10 0\n",
		"native\nf 1000 0\n",
		"native\nf 10 1000\n",
		"native\nf -1 0\n",
		"native\nf\033 10 0\n",
		"native\nf 10 0 3@%di\n",
		"native\nf 10 0 8@%di:string\n",
		"native\nf 10 0 8@%di\tx=%si\n",
		"native\nf 10 0 8@$comm\n",
		"native\nf 10 0 8@@0xffffffff81000000\n",
		"native\nf 10 0 ? ? ? ? ? ? ? ? ? ? ? ? ?\n",
		"error 0 fine\n",
		"error 2 \033[2J\n",
	};

	assert_int_equal(parse("go\nf 10 20 ? -4@%di 8@-8(%bp) 1@\\+5 8@+64(%ip)\ng fff 0\n"), 0);
	assert_int_equal(parse("error 2 there is none\n"), -ENOENT);
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		if (parse(malformed[i]) != -EPROTO)
			fail_msg("accepted: %s", malformed[i]);
}

static void test_a_helper_can_reach_nothing(void **state)
{
	int status, fd = dup(STDOUT_FILENO);
	pid_t parent = getpid(), child = fork();

	if (child == 0) {
		bool is_confined = sandbox_enter(1024 * MIB, NULL) == 0 &&
				   open("/dev/null", O_RDONLY) < 0 && errno == EPERM &&
				   socket(AF_UNIX, SOCK_STREAM, 0) < 0 && kill(parent, 0) < 0 &&
				   write(fd, "", 0) < 0 && write(STDERR_FILENO, "", 0) < 0 &&
				   write(STDOUT_FILENO, "", 0) == 0;

		_exit(is_confined ? 7 : 1);
	}
	close(fd);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(WEXITSTATUS(status), 7);
}

static long inode_in(int root_fd, const char *path)
{
	CLEANUP(close_fd) int fd = rooted_path_open(root_fd, path);
	struct stat status;

	return fd < 0 || fstat(fd, &status) < 0 ? fd : (long)status.st_ino;
}

static void test_no_path_leaves_its_root(void **state)
{
	static const char *const links[][2] = {
		{ "a/absolute", "/a" },
		{ "a/up", "../../../.." },
		{ "a/loop", "loop" },
		{ "a/etc", "/etc" },
	};
	char directory[] = "/tmp/test_elf.XXXXXX";
	CLEANUP(close_fd) int root_fd = open(mkdtemp(directory), O_PATH);
	struct stat a;

	assert_int_equal(mkdirat(root_fd, "a", 0700) ?: fstatat(root_fd, "a", &a, 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		assert_int_equal(symlinkat(links[i][1], root_fd, links[i][0]), 0);

	assert_int_equal(inode_in(root_fd, "/../..//./a/"), a.st_ino);
	assert_int_equal(inode_in(root_fd, "/a/absolute/absolute"), a.st_ino);
	assert_int_equal(inode_in(root_fd, "/a/up/a/absolute/../a"), a.st_ino);
	assert_int_equal(inode_in(root_fd, "/a/up/etc"), -ENOENT);
	assert_int_equal(inode_in(root_fd, "/a/etc"), -ENOENT);
	assert_int_equal(inode_in(root_fd, "/a/loop"), -ELOOP);

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		unlinkat(root_fd, links[i][0], 0);
	unlinkat(root_fd, "a", AT_REMOVEDIR);
	rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_x86_operands_become_fetch_arguments),
		cmocka_unit_test(test_arm64_operands_become_fetch_arguments),
		cmocka_unit_test(test_cpp_names_lose_their_types),
		cmocka_unit_test(test_each_ifunc_of_libc_leads_to_the_implementation_in_use),
		cmocka_unit_test(test_a_malformed_answer_is_refused),
		cmocka_unit_test(test_a_helper_can_reach_nothing),
		cmocka_unit_test(test_no_path_leaves_its_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
