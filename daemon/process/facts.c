#include "process/facts.h"

/* The kernel's own records have build ids, so what they have told stays on top. */
static void take_maps(struct facts *facts, struct maps *from)
{
	struct maps *told = facts->maps;

	facts->maps = maps_share(from);
	for (size_t i = 0; told && i < told->count; i++)
		maps_add(&facts->maps, &told->mappings[i]);
	maps_drop(&told);
}

void facts_take(struct facts *facts, const struct facts *from, unsigned chosen)
{
	chosen &= from->known & ~facts->known;
	facts->known |= chosen;
	if (chosen & FACT_EXE)
		facts->exe = blob_share(from->exe);
	if (chosen & FACT_CMDLINE) {
		facts->cmdline = from->cmdline;
		blob_share(facts->cmdline.arguments);
	}
	if (chosen & FACT_MAPS)
		take_maps(facts, from->maps);
	if (chosen & FACT_IDS)
		facts->ids = from->ids;
	if (chosen & FACT_NAMESPACES)
		facts->namespaces = from->namespaces;
	if (chosen & FACT_CGROUP)
		facts->cgroup_id = from->cgroup_id;
}

void facts_forget(struct facts *facts, unsigned chosen)
{
	facts->known &= ~chosen;
	if (chosen & FACT_EXE)
		blob_drop(&facts->exe);
	if (chosen & FACT_CMDLINE) {
		blob_drop(&facts->cmdline.arguments);
		facts->cmdline.is_cut = false;
	}
	if (chosen & FACT_MAPS)
		maps_drop(&facts->maps);
	if (chosen & FACT_CGROUP)
		facts->cgroup_id = 0;
}

size_t facts_bytes(const struct facts *facts)
{
	return blob_size(facts->exe) + blob_size(facts->cmdline.arguments) +
	       maps_bytes(facts->maps);
}
