/*
 * Kernels differ in which hits they give samples for, and backports make the version no guide. So
 * each of these finds out by trying on the worker's own thread, the first time that it is called.
 */
#pragma once

#include "base/cpuset.h"
#include "base/worker.h"
#include "source/tracefs.h"

/*
 * A few tracepoints, such as sched_waking, are about another task than the one that hits them. The
 * events of both tasks count such a hit. Returns whether the other task's event gets a sample too,
 * as on all but the newest kernels. If the trial fails, the answer is yes.
 */
bool trials_deliver_to_target(struct tracefs *tracefs, const struct cpuset *online,
			      struct worker *worker);

/* Before Linux 6.12, a tracepoint with a period gave two surplus samples at its first hit. */
unsigned trials_surplus_samples(struct tracefs *tracefs, const struct cpuset *online,
				struct worker *worker);
