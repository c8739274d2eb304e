/* One read of a process's attributes from /proc. It blocks, and tells how things are now. */
#pragma once

#include "process/cgroupfs.h"
#include "process/proc_attrs.h"

struct proc_snapshot {
	int proc_fd;
	const struct cgroupfs *cgroupfs; /* or NULL */
	int32_t tid;                     /* any living thread of the process */
	unsigned wanted;

	void *values[PROC_ATTR_COUNT]; /* The caller drops them. */
	uint64_t began_ns;
	uint64_t
		alive_ns; /* After this, and after the values, the tid still had a program; or 0. */
	uint64_t ended_ns; /* Any exec that the values show has written its record by then. */
};

void proc_snapshot_take(struct proc_snapshot *snapshot);

/* Turns ids into those of the daemon's user namespace. id_maps is the data of PROC_ID_MAPS. */
bool ids_translate(struct ids *ids, const char *id_maps);
