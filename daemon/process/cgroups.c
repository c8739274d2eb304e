#include "process/cgroups.h"

#include "base/cleanup.h"
#include "process/cgroup_names.h"

static void clear_cgroup(void *object)
{
	struct cgroup *cgroup = object;

	free(cgroup->path);
	free(cgroup->unit);
	free(cgroup->container);
	free(cgroup->pod);
}

/* The names are parts of the path. */
size_t cgroups_entry_bytes(const char *path)
{
	return sizeof(struct cgroup) + 2 * strlen(path) + 128;
}

static struct cgroup *new_cgroup(uint64_t id, const char *path)
{
	struct cgroup *cgroup = ref_new(sizeof(*cgroup), clear_cgroup);

	if (!cgroup)
		return NULL;
	cgroup->id = id;
	cgroup->path = path[0] ? strdup(path) : NULL;
	cgroup->unit = cgroup_name_unit(path);
	cgroup->container = cgroup_name_container(path);
	cgroup->pod = cgroup_name_pod(path);
	cgroup->ref.bytes = cgroups_entry_bytes(path);
	return cgroup;
}

void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
	struct cgroup *cgroup = (struct cgroup *)cgroups_find(cgroups, id);

	if (cgroup) {
		cgroup->sweeps = 0;
		return;
	}
	if (cgroups->bytes >= CGROUPS_MAX_BYTES || !(cgroup = new_cgroup(id, path)))
		return;
	TABLE_ADD_ID(cgroups->table, id, cgroup);
	if (cgroup->hh.tbl)
		cgroups->bytes += ref_bytes(cgroup);
	else
		ref_drop(cgroup);
}

static void forget(struct cgroups *cgroups, struct cgroup *cgroup)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this cgroup. */
	HASH_DEL(cgroups->table, cgroup);
	cgroups->bytes -= ref_bytes(cgroup);
	ref_drop(cgroup);
}

void cgroups_sweep(struct cgroups *cgroups)
{
	struct cgroup *cgroup, *next;

	HASH_ITER(hh, cgroups->table, cgroup, next)
		if (++cgroup->sweeps > 2)
			forget(cgroups, cgroup);
}

void cgroups_clear(struct cgroups *cgroups)
{
	while (cgroups->table)
		forget(cgroups, cgroups->table);
}
