#include "process/cgroups.h"

#include "base/cleanup.h"
#include "process/cgroup_names.h"

static void free_cgroup(struct cgroup *cgroup)
{
	free(cgroup->path);
	free(cgroup->unit);
	free(cgroup->container);
	free(cgroup->pod);
	text_clear(&cgroup->json);
	free(cgroup);
}

static void encode(const struct cgroup *cgroup, const struct json_out *out)
{
	value_put(out, ",\"cgroup\":{\"path\":", "cgroup.path", cgroup->path);
	value_put(out, ",\"unit\":", "cgroup.unit", cgroup->unit);
	value_put(out, ",\"container\":", "cgroup.container", cgroup->container);
	value_put(out, ",\"pod\":", "cgroup.pod", cgroup->pod);
	text_puts(out->json, "}");
}

void cgroup_put(const struct cgroup *cgroup, const struct json_out *out)
{
	static const struct cgroup unknown;

	if (LIKELY(cgroup && cgroup->json.length))
		text_append(out->json, cgroup->json.data, cgroup->json.length);
	else
		encode(cgroup ?: &unknown, out);
}

static struct cgroup *new_cgroup(uint64_t id, const char *path)
{
	CLEANUP(json_extras_clear) struct json_extras extras = { 0 };
	CLEANUP(text_clear) struct text json = { 0 };
	struct cgroup *cgroup = malloc(sizeof(*cgroup));

	if (!cgroup)
		return NULL;
	*cgroup = (struct cgroup){
		.id = id,
		.path = strdup(path),
		.unit = cgroup_name_unit(path),
		.container = cgroup_name_container(path),
		.pod = cgroup_name_pod(path),
	};
	encode(cgroup, &(struct json_out){ &json, &extras, "" });
	if (!json.failed && !json_extras_length(&extras))
		text_append(&cgroup->json, json.data, json.length);
	cgroup->bytes = sizeof(*cgroup) + 2 * json.length;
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
	HASH_ADD(hh, cgroups->table, id, sizeof(cgroup->id), cgroup);
	if (cgroup->hh.tbl)
		cgroups->bytes += cgroup->bytes;
	else
		free_cgroup(cgroup);
}

static void forget(struct cgroups *cgroups, struct cgroup *cgroup)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this cgroup. */
	HASH_DEL(cgroups->table, cgroup);
	cgroups->bytes -= cgroup->bytes;
	free_cgroup(cgroup);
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
