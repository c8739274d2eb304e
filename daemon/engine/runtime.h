/* What all subscriptions share. After the start, only the worker changes the struct itself. */
#pragma once

#include "process/tracker.h"
#include "scope/self.h"
#include "stack/ksyms.h"

struct runtime {
	struct drain *drain;
	struct tracker *tracker;
	struct ksyms *ksyms;
	struct source_catalog catalog;
	struct worker *worker;
	struct self self;
	struct cpuset online, possible;
};
