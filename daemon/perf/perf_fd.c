#include "perf/perf_fd.h"

#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "perf/sample.h"

/* PERF_FORMAT_LOST, which headers before 6.0 lack. */
#define FORMAT_LOST (1U << 4)

static atomic_bool kernel_counts_losses = true;

bool perf_fd_counts_losses(void)
{
	return kernel_counts_losses;
}

void perf_fd_prepare(struct perf_event_attr *attr)
{
	attr->size = sizeof(*attr);
	attr->disabled = attr->sample_id_all = attr->use_clockid = 1;
	attr->sample_type |= SAMPLE_TYPE_BASE;
	attr->clockid = CLOCK_MONOTONIC;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
}

static int open_as(struct perf_event_attr attr, bool with_lost, int target, bool is_cgroup, int cpu)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0);

	if (with_lost)
		attr.read_format |= FORMAT_LOST;
	long fd = syscall(SYS_perf_event_open, &attr, target, cpu, -1, flags);
	return fd < 0 ? -errno : (int)fd;
}

int perf_fd_open(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu)
{
	int fd = open_as(*attr, kernel_counts_losses, target, is_cgroup, cpu);

	if (fd == -EINVAL && kernel_counts_losses) {
		fd = open_as(*attr, false, target, is_cgroup, cpu);
		kernel_counts_losses = fd < 0;
	}
	return fd;
}

int perf_fd_open_dummy(int cpu, uint32_t wakeup_bytes)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.watermark = 1,
					.wakeup_watermark = wakeup_bytes };

	perf_fd_prepare(&attr);
	return perf_fd_open(&attr, -1, false, cpu);
}

int perf_fd_set_filter(int fd, const char *filter)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0 ? -errno : 0;
}

int perf_fd_set_output(int fd, int ring_fd)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ? -errno : 0;
}

int perf_fd_read(int fd, struct perf_fd_counts *ret)
{
	*ret = (struct perf_fd_counts){ 0 };
	return read(fd, ret, sizeof(*ret)) < 0 ? -errno : 0;
}

/* These ioctls cannot fail on a descriptor that the same credentials opened. */
void perf_fd_set_enabled(int fd, bool enabled)
{
	ioctl(fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_fd_pause_ring(int fd, bool paused)
{
	ioctl(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, paused);
}
