/* The helper's side: gives up all that parsing does not need. */
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/sandbox.h"

#define NOBODY 65534

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#else
#error "helpers are confined only on x86-64 and arm64"
#endif

/* AddressSanitizer maps terabytes, so no limit on memory suits it. */
extern void __asan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

/* Either way of dropping them can be forbidden, so only the outcome counts. */
static bool drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EPERM && errno != EINVAL)
		return false;
	syscall(SYS_capset, &header, sets);
	return syscall(SYS_capget, &header, sets) == 0 && !sets[0].permitted && !sets[1].permitted;
}

static bool limit(int resource, rlim_t value)
{
	struct rlimit now;

	if (getrlimit(resource, &now) < 0)
		return false;
	value = MIN(value, now.rlim_max);
	return setrlimit(resource, &(struct rlimit){ value, value }) == 0;
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

static bool filter_system_calls(void)
{
	struct sock_filter code[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(read),
		ALLOW(write),
		ALLOW(lseek),
		ALLOW(recvmsg), /* It can be handed further descriptors. */
		ALLOW(close),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(mremap),
		ALLOW(munmap),
		ALLOW(madvise),
		ALLOW(futex),
		ALLOW(sysinfo),     /* qsort() asks how much memory there is. */
		ALLOW(sigaltstack), /* AddressSanitizer asks before _exit(). */
		ALLOW(exit_group),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

#if !__GLIBC_PREREQ(2, 34)
static void closefrom(int first)
{
	if (syscall(__NR_close_range, first, ~0U, 0) < 0)
		for (long fd = sysconf(_SC_OPEN_MAX); fd >= first; fd--)
			close((int)fd);
}
#endif

int sandbox_enter(size_t memory_bytes, struct error *err)
{
	/* Standard error leads to the daemon's log. */
	closefrom(STDERR_FILENO);
	if (!drop_capabilities())
		return error_set(err, EPERM,
				 "the helper cannot drop its capabilities; allow capset");
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    !limit(RLIMIT_CORE, 0) ||
	    (!__asan_init && !__tsan_init && !limit(RLIMIT_DATA, memory_bytes)) ||
	    !filter_system_calls())
		return error_set(err, errno,
				 "the helper cannot confine itself: %m; it needs seccomp filters");
	return 0;
}
