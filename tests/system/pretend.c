/*
 * Preloaded into the daemon, it makes the real kernel look like another host's.
 *
 * PRETEND_OLD_KERNEL  perf_event_open() refuses PERF_FORMAT_LOST, as before Linux 6.0.
 * PRETEND_LINUX_5_4   It also refuses cgroups in samples and records, and build ids.
 * PRETEND_CPUS=N      Each of N CPUs, a power of two, is really PRETEND_ON_CPU. CPU n gets the
 *                     workload's calls whose number is n modulo N, and CPU 0 the task records.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf/abi.h"

int ioctl(int fd, unsigned long request, ...);

/* The daemon sets a filter just after the open, on the same thread. */
static _Thread_local long last_cpu;

static long pretended_cpus(void)
{
	return strtol(getenv("PRETEND_CPUS") ?: "0", NULL, 10);
}

static long real_syscall(long number, const void *first, const long *rest)
{
	static long (*real)(long, ...);

	if (!real)
		real = dlsym(RTLD_NEXT, "syscall");
	return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

static long open_event(struct perf_event_attr attr, long *rest)
{
	bool needs_5_7 =
		attr.cgroup || attr.sample_type & PERF_SAMPLE_CGROUP || ATTR_BUILD_ID(&attr);

	if ((getenv("PRETEND_OLD_KERNEL") && attr.read_format & FORMAT_LOST) ||
	    (getenv("PRETEND_LINUX_5_4") && needs_5_7)) {
		errno = EINVAL;
		return -1;
	}
	if (pretended_cpus()) {
		last_cpu = (int)rest[1];
		rest[1] = strtol(getenv("PRETEND_ON_CPU") ?: "0", NULL, 10);
		if (last_cpu)
			attr.task = attr.comm = attr.comm_exec = attr.cgroup = 0;
	}
	return real_syscall(SYS_perf_event_open, &attr, rest);
}

long syscall(long number, ...)
{
	long rest[5];
	va_list arguments;

	va_start(arguments, number);
	const struct perf_event_attr *first = va_arg(arguments, const struct perf_event_attr *);
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(arguments, long);
	va_end(arguments);
	return number == SYS_perf_event_open ? open_event(*first, rest)
					     : real_syscall(number, first, rest);
}

int ioctl(int fd, unsigned long request, ...)
{
	char filter[8192], *end = filter;
	va_list arguments;

	va_start(arguments, request);
	const char *argument = va_arg(arguments, const char *);
	va_end(arguments);

	if (request == PERF_EVENT_IOC_SET_FILTER && pretended_cpus()) {
		for (long bit = 1; bit < pretended_cpus(); bit *= 2)
			end += sprintf(end, "%s(offset & %ld) && ", last_cpu & bit ? "" : "!", bit);
		sprintf(end, "(%s)", argument);
		argument = filter;
	}
	return (int)real_syscall(SYS_ioctl, (void *)(long)fd,
				 (long[5]){ (long)request, (long)argument });
}
