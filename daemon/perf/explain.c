#include "perf/explain.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

struct perf_rights explain_rights(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct perf_rights rights = { .paranoid = 2 };

	syscall(SYS_capget, &header, sets);
	rights.perfmon = sets[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON);
	rights.sys_admin = sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
	rights.ipc_lock = sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK);
	file_read_number("/proc/sys/kernel/perf_event_paranoid", &rights.paranoid);
	file_read_number("/proc/sys/kernel/perf_event_mlock_kb", &rights.mlock_kib);
	return rights;
}

static unsigned long long soft_limit(int resource)
{
	struct rlimit limit = { 0 };

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

static int explain_refusal(struct error *err, int code)
{
	struct perf_rights rights = explain_rights();

	if (!rights.sys_admin && rights.paranoid > 2)
		return error_set(
			err, code,
			"permission denied: kernel.perf_event_paranoid is %lld, which needs "
			"CAP_SYS_ADMIN; run as root, grant that capability, or set the sysctl "
			"to 2 and grant CAP_PERFMON",
			rights.paranoid);
	if (!rights.sys_admin && !rights.perfmon)
		return error_set(
			err, code,
			"permission denied: this needs CAP_PERFMON or CAP_SYS_ADMIN "
			"(kernel.perf_event_paranoid is %lld); run as root or grant CAP_PERFMON",
			rights.paranoid);
	return error_set(err, code,
			 "%m despite the capabilities: the kernel keeps this event from perf, or a "
			 "user namespace, seccomp filter or security module is in the way; "
			 "`tracepointd --self-test` tells which");
}

static int explain_cause(struct error *err, int code)
{
	switch (abs(code)) {
	case EACCES:
	case EPERM:
		return explain_refusal(err, code);
	case EMFILE:
		return error_set(
			err, code,
			"all %llu file descriptors are in use, and each tracepoint needs up to "
			"two on each CPU; raise LimitNOFILE= (ulimit -n), or name fewer events "
			"or cpus",
			soft_limit(RLIMIT_NOFILE));
	case ENOSYS:
		return error_set(
			err, code,
			"perf_event_open is missing; use a kernel with CONFIG_PERF_EVENTS, and "
			"allow the call in any seccomp profile");
	default:
		return error_set(err, code, "%m");
	}
}

int explain_open(struct error *err, int code, const char *what, int cpu)
{
	explain_cause(err, code);
	return error_prefix(err, code, "cannot open %s on CPU %d: ", what, cpu);
}

static const char *breakpoint_cause(int code)
{
	switch (code) {
	case ENOSPC:
		return "no slot is free: a CPU has only a few breakpoints, usually four, and "
		       "subscriptions and debuggers share them; remove one, or set 'optional = "
		       "yes'";
	case EINVAL:
	case EOPNOTSUPP:
		return "the processor refuses this address, length or access; x86 has no "
		       "breakpoint on reads alone (use :rw), and none on some of the kernel's code";
	case ENOENT:
		return "this kernel has no hardware breakpoints";
	default:
		return NULL;
	}
}

static const char *counter_cause(int code, const struct perf_event_attr *attr)
{
	switch (code) {
	case ENOSPC:
	case EBUSY:
		return "no slot is free: other programs hold every counter that it could use, as "
		       "the NMI watchdog does one (sysctl kernel.nmi_watchdog); stop one, or set "
		       "'optional = yes'";
	case EINVAL:
	case EOPNOTSUPP:
		return attr->sample_period
			       ? "its PMU cannot sample it in this way; count it with interval "
				 "alone, or lower the rate (sysctl "
				 "kernel.perf_event_max_sample_rate)"
			       : "its PMU refuses it; check its terms, and try it without :u or :k";
	case ENOENT:
		return "no PMU of this CPU knows it; `tracepointctl list` shows what there is";
	default:
		return NULL;
	}
}

int explain_event(struct error *err, int code, const struct perf_event_attr *attr, const char *name,
		  int cpu)
{
	const char *cause = NULL;

	if (attr->type == PERF_TYPE_BREAKPOINT)
		cause = breakpoint_cause(abs(code));
	else if (attr->type != PERF_TYPE_TRACEPOINT &&
		 (attr->type != PERF_TYPE_SOFTWARE || attr->freq))
		cause = counter_cause(abs(code), attr);
	return cause ? error_set(err, code, "cannot open %s on CPU %d: %s", name, cpu, cause)
		     : explain_open(err, code, name, cpu);
}

int explain_map(struct error *err, int code, size_t ring_bytes, unsigned cpu_count)
{
	if (abs(code) != EPERM)
		return error_set(err, code,
				 "cannot map a ring of %zu KiB on each of %u CPUs: %m; "
				 "lower `buffer`",
				 ring_bytes / KIB, cpu_count);
	return error_set(err, code,
			 "cannot lock a ring of %zu KiB on each of %u CPUs: all rings together may "
			 "take kernel.perf_event_mlock_kb (%lld KiB a CPU) plus the memlock limit "
			 "(%llu KiB); lower `buffer`, raise LimitMEMLOCK= (ulimit -l) or grant "
			 "CAP_IPC_LOCK",
			 ring_bytes / KIB, cpu_count, explain_rights().mlock_kib,
			 soft_limit(RLIMIT_MEMLOCK) / KIB);
}
