#include "perf/cpus.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "perf/explain.h"
#include "perf/perf_fd.h"

/* Longer than a tick of the coarsest scheduler clock. */
#define CLOCK_TICK_NS (11 * NS_PER_MS)

/* Each CPU has an enabled dummy event, whose running time stands still once it is dead. */
struct cpus {
	const char *directory;
	struct cpuset watched;
	int fds[CPUSET_MAX];
};

int cpus_read_list(const char *directory, const char *name, struct cpuset *ret, struct error *err)
{
	CLEANUP(freep) char *text = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	int r = file_read(AT_FDCWD, path, 64 * KIB, &text, NULL);
	if (r == 0)
		r = cpuset_parse(text, ret);
	return r < 0 ? error_set(err, r, "cannot read %s: %m; is /sys mounted?", path) : 0;
}

struct cpus *cpus_new(const char *directory)
{
	struct cpus *cpus = malloc(sizeof(*cpus));

	if (cpus) {
		cpus->directory = directory;
		cpus->watched = (struct cpuset){ 0 };
	}
	return cpus;
}

void cpus_free(struct cpus *cpus)
{
	if (cpus)
		CPUSET_EACH(cpu, &cpus->watched)
			close(cpus->fds[cpu]);
	free(cpus);
}

static bool is_alive(int fd)
{
	struct perf_fd_counts first, second;

	perf_fd_read(fd, &first);
	perf_fd_read(fd, &second);
	if (second.running_ns == first.running_ns) {
		nanosleep(&(struct timespec){ .tv_nsec = CLOCK_TICK_NS }, NULL);
		perf_fd_read(fd, &second);
	}
	return second.running_ns != first.running_ns;
}

int cpus_check(struct cpus *cpus, struct cpuset *online, struct cpuset *arrived, struct error *err)
{
	struct cpuset listed, alive = { 0 };

	int r = cpus_read_list(cpus->directory, "online", &listed, err);
	if (r < 0)
		return r;
	CPUSET_EACH(cpu, &cpus->watched) {
		if (cpuset_has(&listed, cpu) && is_alive(cpus->fds[cpu]))
			cpuset_add(&alive, cpu);
		else
			close(cpus->fds[cpu]);
	}
	cpus->watched = alive;

	CPUSET_EACH(cpu, &listed) {
		if (cpuset_has(&alive, cpu))
			continue;

		int fd = perf_fd_open_dummy(cpu, 0);
		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return explain_open(err, fd, "a perf event", cpu);
		perf_fd_set_enabled(fd, true);
		cpus->fds[cpu] = fd;
		cpuset_add(&cpus->watched, cpu);
		cpuset_add(arrived, cpu);
	}
	*online = cpus->watched;
	return 0;
}
