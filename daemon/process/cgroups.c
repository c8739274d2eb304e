#include "process/cgroups.h"

#include "base/cleanup.h"
#include "process/cgroup_names.h"

/* What a container's names usually take. Only root can give a container names. */
#define NAMES_BYTES 256

static void clear_names(void *object)
{
	container_names_clear(&((struct shared_names *)object)->names);
}

void container_set_names(struct container *container, struct container_names *names)
{
	struct shared_names *shared = ref_new(sizeof(*shared), clear_names);

	if (!shared)
		return;
	shared->names = *names;
	*names = (struct container_names){ 0 };
	ref_drop(container->names);
	container->names = shared;
}

static void unlist(struct container *container)
{
	struct container **table = TAKE(container->table);

	if (table)
		HASH_DEL(*table, container);
}

static void clear_container(void *object)
{
	struct container *container = object;

	unlist(container);
	ref_drop(container->names);
}

/* A container that starts again has a new cgroup at the old path, and may have a new name. */
static struct container *share_owner(struct cgroups *cgroups, const char *path)
{
	size_t length = cgroup_name_container_length(path);
	struct container *container;

	if (!length)
		return NULL;
	HASH_FIND(hh, cgroups->containers, path, length, container);
	if (container && path[length])
		return ref_share(container);
	if (container)
		unlist(container);
	if (!(container = ref_new(sizeof(*container) + length + 1, clear_container)))
		return NULL;
	memcpy(container->path, path, length);
	HASH_ADD_KEYPTR(hh, cgroups->containers, container->path, length, container);
	container->table = container->hh.tbl ? &cgroups->containers : NULL;
	return container;
}

static void clear_cgroup(void *object)
{
	struct cgroup *cgroup = object;

	free(cgroup->path);
	free(cgroup->unit);
	free(cgroup->container);
	free(cgroup->pod);
	ref_drop(cgroup->owner);
	ref_drop(cgroup->names);
}

/* The unit, the container and the pod are parts of the path. */
size_t cgroups_entry_bytes(const char *path)
{
	size_t owner_length = cgroup_name_container_length(path);

	return sizeof(struct cgroup) + 2 * strlen(path) + 128 +
	       (owner_length ? sizeof(struct container) + owner_length + NAMES_BYTES : 0);
}

/* Takes owner. Returns the new entry, or NULL. */
static struct cgroup *insert(struct cgroups *cgroups, uint64_t id, const char *path,
			     struct container *owner)
{
	struct cgroup *cgroup = ref_new(sizeof(*cgroup), clear_cgroup);

	if (!cgroup) {
		ref_drop(owner);
		return NULL;
	}
	cgroup->id = id;
	cgroup->path = path[0] ? strdup(path) : NULL;
	cgroup->unit = cgroup_name_unit(path);
	cgroup->container = cgroup_name_container(path);
	cgroup->pod = cgroup_name_pod(path);
	cgroup->owner = owner;
	cgroup->names = ref_share(owner ? owner->names : NULL);
	cgroup->ref.bytes = cgroups_entry_bytes(path);
	TABLE_ADD_ID(cgroups->table, id, cgroup);
	if (!cgroup->hh.tbl) {
		ref_drop(cgroup);
		return NULL;
	}
	cgroups->bytes += ref_bytes(cgroup);
	return cgroup;
}

struct container *cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
	struct cgroup *cgroup = (struct cgroup *)cgroups_find(cgroups, id);

	if (cgroup)
		cgroup->sweeps = 0;
	else if (cgroups->bytes < CGROUPS_MAX_BYTES)
		cgroup = insert(cgroups, id, path, share_owner(cgroups, path));
	return cgroup ? cgroup->owner : NULL;
}

static void forget(struct cgroups *cgroups, struct cgroup *cgroup)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this cgroup. */
	HASH_DEL(cgroups->table, cgroup);
	cgroups->bytes -= ref_bytes(cgroup);
	ref_drop(cgroup);
}

const struct cgroup *cgroups_update_names(struct cgroups *cgroups, const struct cgroup *cgroup)
{
	if (LIKELY(!cgroup->owner || cgroup->names == cgroup->owner->names))
		return cgroup;

	const struct cgroup *newer =
		insert(cgroups, cgroup->id, cgroup->path ?: "", ref_share(cgroup->owner));

	if (newer)
		forget(cgroups, (struct cgroup *)cgroup);
	return newer ?: cgroup;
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
	while (cgroups->containers)
		unlist(cgroups->containers);
}
