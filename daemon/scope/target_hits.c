#include "scope/target_hits.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "format/event_format.h"
#include "perf/perf_fd.h"
#include "perf/ring.h"

#define SLEEPS 4
#define SLEEP_US 500
#define SAMPLE_BYTES 32

struct trial {
	int fd;
	struct ring ring;
};

/* This thread wakes nobody while it sleeps, so each sample that it gets is a timer waking it. */
static int count_wakeups(uint64_t id, const struct cpuset *online, struct worker *worker)
{
	CLEANUP(freep) struct trial *trials = calloc(cpuset_count(online), sizeof(*trials));
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = id,
					.sample_period = 1 };
	size_t count = 0;
	int samples = 0, r = 0;

	if (!trials)
		return -ENOMEM;
	perf_fd_prepare(&attr);
	CPUSET_EACH(cpu, online) {
		struct trial *trial = &trials[count++];

		trial->fd = perf_fd_open(&attr, 0, false, cpu);
		if (trial->fd < 0 || ring_map(&trial->ring, trial->fd, sysconf(_SC_PAGESIZE)) < 0)
			r = -EIO;
	}
	for (size_t i = 0; i < count && r == 0; i++)
		perf_fd_set_enabled(trials[i].fd, true);
	for (int i = 0; i < SLEEPS && r == 0; i++)
		usleep(SLEEP_US);
	for (size_t i = 0; i < count && r == 0; i++)
		samples += (int)(ring_head(&trials[i].ring) / SAMPLE_BYTES);
	for (size_t i = 0; i < count; i++) {
		ring_unmap(&trials[i].ring);
		worker_close(worker, MAX(trials[i].fd, -1));
	}
	return r ?: samples;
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
