/* The first phase of a change, which decides its steps and opens what they need. */
#pragma once

#include "engine/change.h"

/* Worker. */
void planner_run(struct change *change);

/* Records a failure, and what kind it is. */
void planner_fail(struct change *change, int code, const struct error *err);
