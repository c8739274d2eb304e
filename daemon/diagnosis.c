#include "diagnosis.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "perf/cpus.h"
#include "perf/explain.h"
#include "perf/perf_fd.h"

/* Room for a modest config: this many subscriptions, each of one tracepoint with default rings. */
#define SUBSCRIPTIONS 10
#define DESCRIPTORS_PER_CPU 4
#define DESCRIPTORS_BESIDES 64

bool diagnosis_print(enum verdict verdict, const char *subject, const char *format, ...)
{
	static const char *const words[] = { "ok", "warning", "FAILED" };
	va_list arguments;

	printf("%-8s %-14s ", words[verdict], subject);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
	return verdict != VERDICT_FAILED;
}

/* Tracepoints from before a lockdown go on working, so the check of tracefs decides. */
static void check_lockdown(void)
{
	if (tracefs_is_locked_down())
		diagnosis_print(VERDICT_WARNING, "lockdown",
				"confidentiality mode hides every tracepoint made since it began; "
				"boot with lockdown=integrity");
	else
		diagnosis_print(VERDICT_OK, "lockdown", "does not forbid tracing");
}

static bool check_tracefs(const char *dir, struct tracefs **ret)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct error err;

	if (tracefs_open(dir, ret, &err) < 0 || tracefs_match(*ret, "*:*", &names, &err) < 0)
		return diagnosis_print(VERDICT_FAILED, "tracefs", "%s", err.message);
	return diagnosis_print(VERDICT_OK, "tracefs", "%zu tracepoints in %s", names.count,
			       tracefs_path(*ret));
}

static bool check_rights(const struct perf_rights *rights)
{
	bool has_either = rights->perfmon || rights->sys_admin;
	bool is_fine = true;

	if (has_either || rights->paranoid < 0)
		diagnosis_print(VERDICT_OK, "capabilities", "CAP_PERFMON %s, CAP_SYS_ADMIN %s",
				rights->perfmon ? "yes" : "no", rights->sys_admin ? "yes" : "no");
	else
		is_fine = diagnosis_print(
			VERDICT_FAILED, "capabilities",
			"neither CAP_PERFMON nor CAP_SYS_ADMIN; run as root, or grant one");
	if (rights->paranoid > 2 && !rights->sys_admin)
		return diagnosis_print(
			VERDICT_FAILED, "paranoid level",
			"kernel.perf_event_paranoid is %lld, which needs CAP_SYS_ADMIN; "
			"grant that, or set the sysctl to 2",
			rights->paranoid);
	diagnosis_print(VERDICT_OK, "paranoid level", "kernel.perf_event_paranoid is %lld",
			rights->paranoid);
	return is_fine;
}

static bool check_perf(int cpu)
{
	CLEANUP(close_fd) int fd = perf_fd_open_dummy(cpu, 0);
	CLEANUP(freep) char *status = NULL;
	struct error err;

	if (fd >= 0)
		return diagnosis_print(VERDICT_OK, "perf events", "losses come from %s",
				       perf_fd_counts_losses()
					       ? "the kernel's exact counters"
					       : "LOST records, as before Linux 6.0");
	file_read(AT_FDCWD, "/proc/self/status", MIB, &status, NULL);
	if (status && strstr(status, "\nSeccomp:\t2"))
		return diagnosis_print(VERDICT_FAILED, "perf events",
				       "%s, under a seccomp filter; allow perf_event_open in it",
				       strerror(-fd));
	if (fd == -EACCES || fd == -EPERM)
		return diagnosis_print(
			VERDICT_FAILED, "perf events",
			"%s; capabilities do not count inside a user namespace, so run "
			"outside one, or allow perf events in the security module's policy",
			strerror(-fd));
	explain_open(&err, fd, "a perf event", cpu);
	return diagnosis_print(VERDICT_FAILED, "perf events", "%s", err.message);
}

static void check_limits(const struct perf_rights *rights, unsigned cpu_count)
{
	struct rlimit files = { 0 }, locked = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	getrlimit(RLIMIT_MEMLOCK, &locked);

	bool few = files.rlim_cur <
		   SUBSCRIPTIONS * DESCRIPTORS_PER_CPU * cpu_count + DESCRIPTORS_BESIDES;
	unsigned long long kib = locked.rlim_cur / KIB + rights->mlock_kib * cpu_count;
	bool little = kib < SUBSCRIPTIONS * MIN(cpu_count, 16) * KIB;

	diagnosis_print(few ? VERDICT_WARNING : VERDICT_OK, "descriptors", "up to %ju%s",
			(uintmax_t)files.rlim_cur,
			few ? ", too few for ten subscriptions; raise LimitNOFILE= (ulimit -n)"
			    : "");
	if (rights->ipc_lock || locked.rlim_cur == RLIM_INFINITY)
		diagnosis_print(VERDICT_OK, "locked memory", "no limit on rings");
	else
		diagnosis_print(little ? VERDICT_WARNING : VERDICT_OK, "locked memory",
				"%llu KiB for all rings%s", kib,
				little ? ", too little for ten subscriptions; raise LimitMEMLOCK= "
					 "(ulimit -l), or lower `buffer`"
				       : "");
}

bool diagnosis_run(const char *tracefs_dir, struct tracefs **ret)
{
	struct perf_rights rights = explain_rights();
	struct cpuset online;
	struct error err;

	check_lockdown();

	bool can_run = check_tracefs(tracefs_dir, ret);

	if (cpus_read_list(CPUS_DIRECTORY, "online", &online, &err) < 0)
		return diagnosis_print(VERDICT_FAILED, "CPUs", "%s", err.message);
	can_run &= check_rights(&rights) && check_perf(cpuset_next(&online, 0));
	check_limits(&rights, cpuset_count(&online));
	return can_run;
}
