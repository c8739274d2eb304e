/* What can be known about a process beyond its entry in the table of tasks. */
#pragma once

#include "process/cmdline.h"
#include "process/ids.h"
#include "stack/maps.h"

enum {
	FACT_EXE = 1 << 0,
	FACT_CMDLINE = 1 << 1,
	FACT_MAPS = 1 << 2,
	FACT_IDS = 1 << 3,
	FACT_NAMESPACES = 1 << 4,
	FACT_CGROUP = 1 << 5,

	FACTS_OF_PROGRAM = FACT_EXE | FACT_CMDLINE | FACT_MAPS,
	FACTS_THAT_CHANGE =
		FACT_MAPS | FACT_IDS | FACT_NAMESPACES | FACT_CGROUP, /* without an exec */
	FACTS_ALL = (1 << 6) - 1,
};

/* All zeros knows nothing. */
struct facts {
	unsigned known; /* FACT_* */
	struct blob *exe;
	struct cmdline cmdline;
	struct maps *maps; /* without FACT_MAPS, those that are known so far */
	struct ids ids;
	struct namespaces namespaces;
	uint64_t cgroup_id;
};

/* Takes those of the chosen facts that from knows and facts does not. */
void facts_take(struct facts *facts, const struct facts *from, unsigned chosen);
void facts_forget(struct facts *facts, unsigned chosen);

/* The memory that they hold, shared or not. */
size_t facts_bytes(const struct facts *facts);
