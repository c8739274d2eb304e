/* Preloaded, it makes perf_event_open() refuse PERF_FORMAT_LOST, as kernels before 6.0 do. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORMAT_LOST (1U << 4)

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long rest[5];
	va_list arguments;

	va_start(arguments, number);
	const struct perf_event_attr *first = va_arg(arguments, const struct perf_event_attr *);
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(arguments, long);
	va_end(arguments);

	if (number == SYS_perf_event_open && first->read_format & FORMAT_LOST) {
		errno = EINVAL;
		return -1;
	}
	return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
