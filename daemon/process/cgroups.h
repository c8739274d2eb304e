/* The host's cgroups by id. Does no I/O. Share an entry to keep it past the next change. */
#pragma once

#include "base/ref.h"
#include "base/table.h"
#include "base/util.h"
#include "process/container_files.h"

/* Further cgroups stay unknown. A usual one takes some 500 bytes. */
#define CGROUPS_MAX_BYTES (32 * MIB)

/* These never change, and have several owners. */
struct shared_names {
	struct ref ref;
	struct container_names names;
};

/* What the cgroups of one container share. A pod's cgroup outside its containers has one too. */
struct container {
	struct ref ref;
	struct shared_names *names; /* or NULL */

	/* These are for whoever looks the names up. */
	bool is_awaited;
	unsigned tries;
	uint64_t retry_ns;

	struct container **table; /* that finds it by its path, or NULL once it has a successor */
	UT_hash_handle hh;
	char path[]; /* of its topmost cgroup */
};

struct cgroup {
	struct ref ref;
	uint64_t id;
	char *path, *unit, *container, *pod; /* each may be NULL */
	struct container *owner;             /* or NULL */
	struct shared_names *names;          /* those that the owner had when this was made */

	unsigned sweeps; /* since it was last added */
	UT_hash_handle hh;
};

/* All zeros is the empty table. */
struct cgroups {
	struct cgroup *table;
	struct container *containers; /* A container leaves it with its last cgroup. */
	size_t bytes;
};

/* About what an entry with this path takes. */
size_t cgroups_entry_bytes(const char *path);

/*
 * Adds the cgroup, or notes that it still exists. With an empty path, nothing is known of it.
 * Returns its owner, or NULL.
 */
struct container *cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);

/* Takes the strings. Its cgroups get them from cgroups_update_names(). */
void container_set_names(struct container *container, struct container_names *names);

/* An entry never changes, so this returns a new one in its place if its owner has newer names. */
const struct cgroup *cgroups_update_names(struct cgroups *cgroups, const struct cgroup *cgroup);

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

/* It takes NULL, and never returns it. */
static inline const struct container_names *cgroup_container_names(const struct cgroup *cgroup)
{
	static const struct container_names none;

	return cgroup && cgroup->names ? &cgroup->names->names : &none;
}
