/* No record tells of an unmapping, so a mapping stays until another takes its place. */
#include "stack/maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/table.h"
#include "base/util.h"

static void clear_maps(void *object)
{
	struct maps *maps = object;

	for (size_t i = 0; i < maps->count; i++)
		ref_drop(maps->mappings[i].dso);
}

/* Leaves *pointer unshared and with room for two more, or NULL. */
static void prepare_change(struct maps **pointer)
{
	struct maps *old = *pointer;
	size_t count = old ? old->count : 0, capacity = count + count / 2 + 6;

	if (old && old->ref.count == 1 && count + 2 <= old->capacity)
		return;

	struct maps *maps = *pointer =
		ref_new(sizeof(*maps) + capacity * sizeof(struct mapping), clear_maps);

	if (maps) {
		maps->capacity = capacity;
		maps->bytes = old ? old->bytes : 0;
		for (; maps->count < count; maps->count++)
			ref_share((maps->mappings[maps->count] = old->mappings[maps->count]).dso);
	}
	ref_drop(old);
}

/* The index of the first mapping that ends above address. */
static size_t first_above(const struct maps *maps, uint64_t address)
{
	size_t low = 0, high = maps ? maps->count : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (maps->mappings[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert(struct maps *maps, size_t index, struct mapping mapping)
{
	struct mapping *at = &maps->mappings[index];

	if (maps->count == MAPS_MAX)
		return;
	memmove(at + 1, at, (maps->count++ - index) * sizeof(*at));
	*at = mapping;
	ref_share(mapping.dso);
	maps->bytes += strlen(mapping.dso->path);
}

static void take_out(struct maps *maps, size_t index)
{
	struct mapping *at = &maps->mappings[index];

	maps->bytes -= strlen(at->dso->path);
	ref_drop(at->dso);
	memmove(at, at + 1, (--maps->count - index) * sizeof(*at));
}

static bool overlaps(const struct maps *maps, size_t index, const struct mapping *mapping)
{
	return maps && index < maps->count && maps->mappings[index].start < mapping->end;
}

static void add(struct maps **pointer, const struct mapping *mapping)
{
	size_t index = first_above(*pointer, mapping->start);

	/* A JIT maps code all the time, and should not make a forked process copy anything. */
	if (!mapping->dso && !overlaps(*pointer, index, mapping))
		return;
	prepare_change(pointer);

	struct maps *maps = *pointer;

	while (overlaps(maps, index, mapping)) {
		struct mapping *old = &maps->mappings[index], above = *old;

		above.offset += mapping->end - old->start;
		above.start = mapping->end;
		if (above.start < above.end)
			insert(maps, index + 1, above);
		if (old->start < mapping->start)
			maps->mappings[index++].end = mapping->start;
		else
			take_out(maps, index);
	}
	if (maps && mapping->dso)
		insert(maps, index, *mapping);
	if (maps)
		maps->ref.bytes = sizeof(*maps) + maps->bytes + maps->capacity * sizeof(*mapping) +
				  maps->count * sizeof(struct dso);
}

static struct dso *dso_new(const struct sideband *record)
{
	size_t bytes = offsetof(struct dso, path) + strlen(record->name) + 1;
	struct dso *dso = ref_new(MAX(bytes, sizeof(*dso)), NULL);

	if (!dso)
		return NULL;
	strcpy(dso->path, record->name);
	if (record->build_id)
		memcpy(dso->build_id, record->build_id, dso->build_id_size = record->build_id_size);
	dso->hash =
		table_hash(&dso->hash + 1, bytes - offsetof(struct dso, hash) - sizeof(dso->hash));
	return dso;
}

void maps_add_record(struct maps **maps, const struct sideband *record, uint64_t time_ns)
{
	struct mapping mapping = { record->start, record->end, record->offset, time_ns, NULL };

	if (sideband_maps_file(record) || strcmp(record->name, "[vdso]") == 0)
		mapping.dso = dso_new(record);
	add(maps, &mapping);
	ref_drop(mapping.dso);
}

void maps_add_all(struct maps **maps, const struct maps *from, uint64_t until_ns)
{
	for (size_t i = 0; from && i < from->count; i++)
		if (from->mappings[i].since_ns <= until_ns)
			add(maps, &from->mappings[i]);
}

/* "START-END r-xp OFFSET DEVICE INODE    PATH" */
bool maps_parse_line(const char *line, struct sideband *ret)
{
	const char *space = strchr(line, ' ');
	int path_at = 0;

	*ret = (struct sideband){ .kind = SIDEBAND_MMAP };
	if (!space || strnlen(space, 4) < 4 || space[3] != 'x' ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %n", &ret->start,
		   &ret->end, &ret->offset, &path_at) < 3)
		return false;
	ret->name = line + path_at;
	return path_at && ret->start < ret->end;
}

const struct mapping *maps_find_range(const struct maps *maps, uint64_t start, uint64_t end)
{
	size_t index = first_above(maps, start);

	return overlaps(maps, index, &(struct mapping){ .end = end }) ? &maps->mappings[index]
								      : NULL;
}
