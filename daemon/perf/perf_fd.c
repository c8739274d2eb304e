#include "perf/perf_fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "perf/sample.h"

static atomic_bool kernel_counts_losses = true;
static bool is_supported[PERF_FEATURE_COUNT];

bool perf_fd_counts_losses(void)
{
	return kernel_counts_losses;
}

int perf_fd_open_in_group(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu,
			  int leader_fd)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	long fd = syscall(SYS_perf_event_open, attr, target, cpu, leader_fd, flags);

	return fd < 0 ? -errno : (int)fd;
}

static int open_as(struct perf_event_attr attr, bool with_lost, int target, bool is_cgroup, int cpu)
{
	if (with_lost)
		attr.read_format |= FORMAT_LOST;
	return perf_fd_open_in_group(&attr, target, is_cgroup, cpu, -1);
}

/* The kernel checks the attributes first, so asking about a task that cannot exist opens nothing.
 */
static void probe_features(void)
{
	struct perf_event_attr attrs[PERF_FEATURE_COUNT] = {
		[PERF_FEATURE_KSYMBOL].ksymbol = 1,
		[PERF_FEATURE_CGROUP] = { .cgroup = 1, .sample_type = PERF_SAMPLE_CGROUP },
	};

	ATTR_BUILD_ID(&attrs[PERF_FEATURE_BUILD_ID]) = 1;
	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++) {
		attrs[i].size = sizeof(attrs[i]);
		attrs[i].type = PERF_TYPE_SOFTWARE;
		attrs[i].config = PERF_COUNT_SW_DUMMY;
		is_supported[i] = open_as(attrs[i], false, INT32_MAX, false, -1) != -EINVAL;
	}
}

bool perf_fd_supports(enum perf_feature feature)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, probe_features);
	return is_supported[feature];
}

void perf_fd_prepare(struct perf_event_attr *attr)
{
	attr->size = sizeof(*attr);
	attr->disabled = attr->sample_id_all = attr->use_clockid = 1;
	attr->sample_type |= SAMPLE_TYPE_BASE;
	attr->clockid = CLOCK_MONOTONIC;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
	if (!perf_fd_supports(PERF_FEATURE_KSYMBOL))
		attr->ksymbol = 0;
	if (!perf_fd_supports(PERF_FEATURE_BUILD_ID))
		ATTR_BUILD_ID(attr) = 0;
	if (!perf_fd_supports(PERF_FEATURE_CGROUP)) {
		attr->cgroup = 0;
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
	}
}

int perf_fd_open(const struct perf_event_attr *attr, int target, bool is_cgroup, int cpu)
{
	int fd = open_as(*attr, kernel_counts_losses, target, is_cgroup, cpu);

	if (fd == -EINVAL && kernel_counts_losses) {
		fd = open_as(*attr, false, target, is_cgroup, cpu);
		if (fd >= 0)
			kernel_counts_losses = false;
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

int perf_fd_own_signal(int fd)
{
	return fcntl(fd, F_SETOWN, getpid()) < 0 ? -errno : 0;
}

int perf_fd_set_async(int fd, bool async)
{
	return fcntl(fd, F_SETFL, async ? O_ASYNC : 0) < 0 ? -errno : 0;
}

int perf_fd_read(int fd, struct perf_fd_counts *ret)
{
	*ret = (struct perf_fd_counts){ 0 };
	return read(fd, ret, sizeof(*ret)) < 0 ? -errno : 0;
}

/* These ioctls cannot fail on a descriptor that the same credentials opened. */
uint64_t perf_fd_id(int fd)
{
	uint64_t id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}

void perf_fd_set_enabled(int fd, bool enabled)
{
	ioctl(fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_fd_pause_ring(int fd, bool paused)
{
	ioctl(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, paused);
}
