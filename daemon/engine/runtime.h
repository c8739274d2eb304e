/* What every subscription is made with. After the start, only the worker changes any of it. */
#pragma once

#include "engine/subscription.h"
#include "scope/self.h"

struct runtime {
	struct surroundings surroundings;
	struct tracefs *tracefs;
	struct worker *worker;
	struct self self;
	struct cpuset online, possible;
	int inotify_fd;
};
