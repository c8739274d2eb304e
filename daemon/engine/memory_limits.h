/* What the host allows the daemon, and the daemon's place in the OOM killer's order. It blocks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum memory_limit_kind {
	LIMIT_BUDGET,    /* on all that base/memory.h counts */
	LIMIT_LOCKED,    /* on all rings */
	LIMIT_AVAILABLE, /* on new rings */
	LIMIT_KIND_COUNT,
};

struct memory_limit {
	size_t bytes;
	char origin[200];
	const char *remedy;
};

/* max_memory is 0 if the config does not give it. */
void memory_limits_read(struct memory_limit limits[LIMIT_KIND_COUNT], uint64_t max_memory,
			unsigned cpu_count);

/*
 * Rings are missing from a process's OOM score, so this raises oom_score_adj with the memory in
 * use. It leaves a negative one alone, since an admin has chosen that. It is for the loop.
 */
void memory_limits_adjust_oom_score(void);
