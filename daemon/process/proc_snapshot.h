/* One look at a process in /proc. It blocks, and tells how things are now. */
#pragma once

#include "process/cgroupfs.h"
#include "process/facts.h"

struct reading_sources {
	int proc_fd;
	const struct cgroupfs *cgroupfs; /* or NULL */
	const struct redactor *redactor; /* or NULL */
};

struct reading {
	int32_t tid; /* any living thread of the process */
	unsigned wanted;
	bool translates; /* the ids are given in facts, as the process's user namespace has them */

	struct facts facts;
	uint64_t alive_ns; /* after this, and after the facts, the tid still had a program; or 0 */
	uint64_t ended_ns; /* any exec that the facts show has written its record by then */
};

void reading_take(struct reading *reading, const struct reading_sources *sources);
