#include "scope/whoami.h"

#include <sched.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "perf/explain.h"
#include "perf/perf_fd.h"
#include "perf/ring.h"
#include "perf/sample.h"

#define TRIES 100

int whoami(uint32_t switch_id, struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = switch_id,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW };
	struct sample sample;
	struct ring ring;
	int32_t tid = 0;

	perf_fd_prepare(&attr);

	CLEANUP(close_fd) int fd = perf_fd_open(&attr, 0, false, -1);
	if (fd < 0)
		return explain_open(err, fd, "sched:sched_switch", sched_getcpu());

	int r = ring_map(&ring, fd, sysconf(_SC_PAGESIZE));
	if (r < 0)
		return explain_map(err, r, sysconf(_SC_PAGESIZE), 1);
	perf_fd_set_enabled(fd, true);
	for (int i = 0; i < TRIES && !ring_head(&ring); i++)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	if (ring_head(&ring) && sample_parse(ring_word(&ring, 0), attr.sample_type, &sample))
		tid = sample_common_pid(&sample);
	ring_unmap(&ring);
	return tid > 0 ? tid
		       : error_set(
				 err, ENODEV,
				 "cannot learn the daemon's own pid outside its pid namespace; run "
				 "it in the host's");
}
