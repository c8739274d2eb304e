/* The host's cgroups by id. Does no I/O. Share an entry to keep it past the next change. */
#pragma once

#include "base/ref.h"
#include "base/table.h"
#include "base/util.h"

/* Further cgroups stay unknown. A usual one takes some 500 bytes. */
#define CGROUPS_MAX_BYTES (32 * MIB)

struct cgroup {
	struct ref ref;
	uint64_t id;
	char *path, *unit, *container, *pod; /* each may be NULL */

	unsigned sweeps; /* since it was last added */
	UT_hash_handle hh;
};

/* All zeros is the empty table. */
struct cgroups {
	struct cgroup *table;
	size_t bytes;
};

/* About what an entry with this path takes. */
size_t cgroups_entry_bytes(const char *path);

/* Adds the cgroup, or notes that it still exists. With an empty path, nothing is known of it. */
void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);

/*
 * Call it after adding all that exist. The kernel does not tell of a removal, and samples may
 * still be waiting, so a cgroup is forgotten when it has been absent twice.
 */
void cgroups_sweep(struct cgroups *cgroups);
void cgroups_clear(struct cgroups *cgroups);

static inline const struct cgroup *cgroups_find(const struct cgroups *cgroups, uint64_t id)
{
	struct cgroup *cgroup;

	TABLE_FIND_ID(cgroups->table, id, cgroup);
	return cgroup;
}
