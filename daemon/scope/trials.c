#include "scope/trials.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "format/event_format.h"
#include "perf/perf_fd.h"
#include "perf/ring.h"

#define SLEEPS 4
#define SLEEP_US 500
#define SAMPLE_BYTES 32
#define LONG_PERIOD 1000000
#define SURPLUS_SAMPLES 2

struct trial {
	int fd;
	struct ring ring;
};

/* The samples that a tracepoint gives for this thread while it sleeps a few times. */
static int count_samples(struct tracefs *tracefs, const char *tracepoint, uint64_t period,
			 const struct cpuset *online, struct worker *worker)
{
	CLEANUP(freep) struct trial *trials = calloc(cpuset_count(online), sizeof(*trials));
	struct event_format *format = NULL;
	struct error ignored;
	size_t count = 0;
	int samples = 0,
	    r = trials ? tracefs_load(tracefs, tracepoint, &format, &ignored) : -ENOMEM;

	if (r < 0)
		return r;

	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = format->id,
					.sample_period = period };

	event_format_free(format);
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

bool trials_deliver_to_target(struct tracefs *tracefs, const struct cpuset *online,
			      struct worker *worker)
{
	static int hits = -1;

	/* This thread wakes nobody while it sleeps, so each sample is a timer waking it. */
	if (hits < 0)
		hits = count_samples(tracefs, "sched:sched_waking", 1, online, worker);
	/* An interrupt can add a hit, and a sleep that ends before it has begun gives none. */
	return hits < 0 || hits >= SLEEPS / 2;
}

unsigned trials_surplus_samples(struct tracefs *tracefs, const struct cpuset *online,
				struct worker *worker)
{
	static int samples = -1;

	if (samples < 0)
		samples = count_samples(tracefs, "sched:sched_switch", LONG_PERIOD, online, worker);
	return samples > 0 ? SURPLUS_SAMPLES : 0;
}
