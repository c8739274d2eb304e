#include "format/constants.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/util.h"
#include "common/constant_names.h"

/* clang-format off */
#define NAMED(value, name) { (uint64_t)(value), name, sizeof(name) - 1 }
#define LABEL(constant) { (uint64_t)(constant), #constant, sizeof(#constant) - 1 }
#define VALUE_NAMES(value_kind, table) \
	.kind = (value_kind), .labels = (table), .count = ARRAY_SIZE(table), .mask = UINT64_MAX

static const struct label errors[] = { ERROR_LABELS };
static const struct label signals[] = { SIGNAL_LABELS };

static const struct label families[] = {
	LABEL(AF_UNSPEC), LABEL(AF_UNIX), LABEL(AF_INET), LABEL(AF_BRIDGE), LABEL(AF_INET6),
	LABEL(AF_KEY), LABEL(AF_NETLINK), LABEL(AF_PACKET), LABEL(AF_RDS), LABEL(AF_CAN),
	LABEL(AF_TIPC), LABEL(AF_BLUETOOTH), LABEL(AF_ALG), LABEL(AF_VSOCK), LABEL(AF_XDP),
};

static const struct label capabilities[] = {
	LABEL(CAP_CHOWN), LABEL(CAP_DAC_OVERRIDE), LABEL(CAP_DAC_READ_SEARCH), LABEL(CAP_FOWNER),
	LABEL(CAP_FSETID), LABEL(CAP_KILL), LABEL(CAP_SETGID), LABEL(CAP_SETUID),
	LABEL(CAP_SETPCAP), LABEL(CAP_LINUX_IMMUTABLE), LABEL(CAP_NET_BIND_SERVICE),
	LABEL(CAP_NET_BROADCAST), LABEL(CAP_NET_ADMIN), LABEL(CAP_NET_RAW), LABEL(CAP_IPC_LOCK),
	LABEL(CAP_IPC_OWNER), LABEL(CAP_SYS_MODULE), LABEL(CAP_SYS_RAWIO), LABEL(CAP_SYS_CHROOT),
	LABEL(CAP_SYS_PTRACE), LABEL(CAP_SYS_PACCT), LABEL(CAP_SYS_ADMIN), LABEL(CAP_SYS_BOOT),
	LABEL(CAP_SYS_NICE), LABEL(CAP_SYS_RESOURCE), LABEL(CAP_SYS_TIME),
	LABEL(CAP_SYS_TTY_CONFIG), LABEL(CAP_MKNOD), LABEL(CAP_LEASE), LABEL(CAP_AUDIT_WRITE),
	LABEL(CAP_AUDIT_CONTROL), LABEL(CAP_SETFCAP), LABEL(CAP_MAC_OVERRIDE), LABEL(CAP_MAC_ADMIN),
	LABEL(CAP_SYSLOG), LABEL(CAP_WAKE_ALARM), LABEL(CAP_BLOCK_SUSPEND), LABEL(CAP_AUDIT_READ),
	LABEL(CAP_PERFMON), LABEL(CAP_BPF), LABEL(CAP_CHECKPOINT_RESTORE),
};

static const struct label directories[] = { LABEL(AT_FDCWD) };

/* The C library defines O_LARGEFILE as 0 on a 64-bit machine. */
#if defined(__aarch64__) || defined(__arm__)
#define KERNEL_O_LARGEFILE 0400000
#elif defined(__powerpc__)
#define KERNEL_O_LARGEFILE 0200000
#elif defined(__mips__)
#define KERNEL_O_LARGEFILE 020000
#else
#define KERNEL_O_LARGEFILE 0100000
#endif

/* A flag of several bits, such as O_TMPFILE, must come before the flags that it includes. */
static const struct label open_flags[] = {
	LABEL(O_RDONLY), LABEL(O_WRONLY), LABEL(O_RDWR), LABEL(O_CREAT), LABEL(O_EXCL),
	LABEL(O_NOCTTY), LABEL(O_TRUNC), LABEL(O_APPEND), LABEL(O_NONBLOCK), LABEL(O_SYNC),
	LABEL(O_DSYNC), LABEL(O_ASYNC), LABEL(O_DIRECT), NAMED(KERNEL_O_LARGEFILE, "O_LARGEFILE"),
	LABEL(O_TMPFILE), LABEL(O_DIRECTORY), LABEL(O_NOFOLLOW), LABEL(O_NOATIME), LABEL(O_CLOEXEC),
	LABEL(O_PATH),
};

/* Enumerators that some kernels leave as bare names in print lines. */
static const struct label enumerators[] = {
	LABEL(TCP_ESTABLISHED), LABEL(TCP_SYN_SENT), LABEL(TCP_SYN_RECV), LABEL(TCP_FIN_WAIT1),
	LABEL(TCP_FIN_WAIT2), LABEL(TCP_TIME_WAIT), LABEL(TCP_CLOSE), LABEL(TCP_CLOSE_WAIT),
	LABEL(TCP_LAST_ACK), LABEL(TCP_LISTEN), LABEL(TCP_CLOSING), NAMED(12, "TCP_NEW_SYN_RECV"),
	LABEL(IPPROTO_TCP), LABEL(IPPROTO_UDP), LABEL(IPPROTO_DCCP), LABEL(IPPROTO_SCTP),
	NAMED(262, "IPPROTO_MPTCP"),
	NAMED(0, "IOPRIO_CLASS_NONE"), NAMED(1, "IOPRIO_CLASS_RT"), NAMED(2, "IOPRIO_CLASS_BE"),
	NAMED(3, "IOPRIO_CLASS_IDLE"),
	NAMED(0, "HRTIMER_MODE_ABS"), NAMED(1, "HRTIMER_MODE_REL"),
	NAMED(2, "HRTIMER_MODE_ABS_PINNED"), NAMED(3, "HRTIMER_MODE_REL_PINNED"),
	NAMED(4, "HRTIMER_MODE_ABS_SOFT"), NAMED(5, "HRTIMER_MODE_REL_SOFT"),
	NAMED(6, "HRTIMER_MODE_ABS_PINNED_SOFT"), NAMED(7, "HRTIMER_MODE_REL_PINNED_SOFT"),
	NAMED(8, "HRTIMER_MODE_ABS_HARD"), NAMED(9, "HRTIMER_MODE_REL_HARD"),
	NAMED(10, "HRTIMER_MODE_ABS_PINNED_HARD"), NAMED(11, "HRTIMER_MODE_REL_PINNED_HARD"),
};
/* clang-format on */

const struct value_names constants_errno = { VALUE_NAMES(NAMES_ERRNO, errors) };
const struct value_names constants_signal = { VALUE_NAMES(NAMES_SIGNAL, signals) };
const struct value_names constants_family = { VALUE_NAMES(NAMES_ENUM, families) };
const struct value_names constants_capability = { VALUE_NAMES(NAMES_ENUM, capabilities) };
const struct value_names constants_directory = { VALUE_NAMES(NAMES_ENUM, directories) };
const struct value_names constants_open_flags = { VALUE_NAMES(NAMES_FLAGS, open_flags),
						  .no_flags = O_ACCMODE, .separator = "|" };

bool constants_find(const struct value_names *names, struct span name, uint64_t *ret)
{
	for (size_t i = 0; i < names->count; i++) {
		if (span_is(name, names->labels[i].name)) {
			*ret = names->labels[i].value;
			return true;
		}
	}
	return false;
}

bool constants_find_enum(struct span name, uint64_t *ret)
{
	static const struct value_names names = { VALUE_NAMES(NAMES_ENUM, enumerators) };

	return constants_find(&names, name, ret) || constants_find(&constants_family, name, ret);
}
