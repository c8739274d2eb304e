/*
 * A few tracepoints, such as sched_waking, are about another task than the one that hits them. The
 * events of both tasks count such a hit. Most kernels also give each a sample, and the newest only
 * the first.
 */
#pragma once

#include "base/cpuset.h"
#include "base/worker.h"
#include "source/tracefs.h"

/* Worker. Finds out by trying, the first time. If that fails, the answer is yes. */
bool target_hits_are_delivered(struct tracefs *tracefs, const struct cpuset *online,
			       struct worker *worker);
