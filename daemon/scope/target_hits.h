/*
 * A few tracepoints, such as sched_waking, are about another task than the one that hits them. Most
 * kernels give such a hit to the events of both tasks, and the newest only to the first.
 */
#pragma once

#include "base/cpuset.h"
#include "base/worker.h"
#include "source/tracefs.h"

/* Worker. Finds out by trying, the first time. If that fails, the answer is yes. */
bool target_hits_are_delivered(struct tracefs *tracefs, const struct cpuset *online,
			       struct worker *worker);
