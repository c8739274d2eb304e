/* No record tells of an unmapping, so a mapping stays until another takes its place. */
#include "stack/maps.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"

struct maps *maps_share(struct maps *maps)
{
	if (maps)
		maps->references++;
	return maps;
}

void maps_drop(struct maps **pointer)
{
	struct maps *maps = TAKE(*pointer);

	if (!maps || --maps->references)
		return;
	for (size_t i = 0; i < maps->count; i++)
		blob_drop(&maps->mappings[i].file);
	free(maps);
}

/* Leaves *pointer unshared and with room for two more, or NULL. */
static void prepare_change(struct maps **pointer)
{
	struct maps *old = *pointer;
	size_t count = old ? old->count : 0, capacity = count + count / 2 + 4;

	if (old && old->references == 1 && count + 2 <= old->capacity)
		return;

	struct maps *maps = malloc(sizeof(*maps) + capacity * sizeof(struct mapping));

	if (maps) {
		*maps = (struct maps){ 1, count, capacity, old ? old->bytes : 0 };
		for (size_t i = 0; i < count; i++) {
			maps->mappings[i] = old->mappings[i];
			blob_share(maps->mappings[i].file);
		}
	}
	maps_drop(pointer);
	*pointer = maps;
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
	maps->bytes += blob_size(blob_share(mapping.file));
}

static void take_out(struct maps *maps, size_t index)
{
	struct mapping *at = &maps->mappings[index];

	maps->bytes -= blob_size(at->file);
	blob_drop(&at->file);
	memmove(at, at + 1, (--maps->count - index) * sizeof(*at));
}

static bool overlaps(const struct maps *maps, size_t index, const struct mapping *mapping)
{
	return maps && index < maps->count && maps->mappings[index].start < mapping->end;
}

void maps_add(struct maps **pointer, const struct mapping *mapping)
{
	size_t index = first_above(*pointer, mapping->start);

	/* A JIT maps code all the time, and should not make a forked process copy anything. */
	if (!mapping->file && !overlaps(*pointer, index, mapping))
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
	if (maps && mapping->file)
		insert(maps, index, *mapping);
}

void maps_add_record(struct maps **maps, const struct sideband *record)
{
	struct mapping mapping = {
		.start = record->start,
		.end = record->end,
		.offset = record->offset,
		.build_id_size = record->build_id_size,
	};

	if (sideband_maps_file(record) || strcmp(record->name, "[vdso]") == 0)
		mapping.file = blob_new(record->name, strlen(record->name));
	if (record->build_id)
		memcpy(mapping.build_id, record->build_id, record->build_id_size);
	maps_add(maps, &mapping);
	blob_drop(&mapping.file);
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

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	size_t index = first_above(maps, address);

	return maps && index < maps->count && maps->mappings[index].start <= address
		       ? &maps->mappings[index]
		       : NULL;
}

size_t maps_bytes(const struct maps *maps)
{
	return maps ? maps->bytes + maps->capacity * sizeof(struct mapping) : 0;
}
