#include "scope/target_hits.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "format/event_format.h"
#include "perf/perf_fd.h"

#define SLEEPS 4
#define SLEEP_US 500

/* This thread wakes nobody while it sleeps, so each hit that it gets is a timer waking it. */
static int count_wakeups(uint64_t id, const struct cpuset *online, struct worker *worker)
{
	CLEANUP(freep) int *fds = calloc(cpuset_count(online), sizeof(*fds));
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = id };
	struct perf_fd_counts counts;
	size_t count = 0;
	int hits = 0;

	if (!fds)
		return -ENOMEM;
	perf_fd_prepare(&attr);
	attr.disabled = 0;
	CPUSET_EACH(cpu, online) {
		int fd = perf_fd_open(&attr, 0, false, cpu);

		if (fd >= 0)
			fds[count++] = fd;
	}
	for (size_t i = 0; i < count; i++)
		hits -= perf_fd_read(fds[i], &counts) == 0 ? (int)counts.hits : 0;
	for (int i = 0; i < SLEEPS; i++)
		usleep(SLEEP_US);
	for (size_t i = 0; i < count; i++)
		hits += perf_fd_read(fds[i], &counts) == 0 ? (int)counts.hits : 0;
	for (size_t i = 0; i < count; i++)
		worker_close(worker, fds[i]);
	return count == cpuset_count(online) ? hits : -EIO;
}

bool target_hits_are_delivered(struct tracefs *tracefs, const struct cpuset *online,
			       struct worker *worker)
{
	static int hits = -1;
	struct event_format *format = NULL;
	struct error ignored;

	if (hits < 0 && tracefs_load(tracefs, "sched:sched_waking", &format, &ignored) == 0)
		hits = count_wakeups(format->id, online, worker);
	event_format_free(format);
	/* An interrupt can add a hit, and a sleep that ends before it has begun gives none. */
	return hits < 0 || hits >= SLEEPS / 2;
}
