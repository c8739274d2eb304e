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
		maps->chrooted_ns = old ? old->chrooted_ns : 0;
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

	if (maps_are_full(maps))
		return;
	memmove(at + 1, at, (maps->count++ - index) * sizeof(*at));
	*at = mapping;
	ref_share(mapping.dso);
	maps->bytes += strlen(mapping.dso->path);
	if (mapping.dso->may_be_chrooted)
		maps->chrooted_ns = MAX(maps->chrooted_ns, mapping.since_ns);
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
	if ((!mapping->dso || maps_are_full(*pointer)) && !overlaps(*pointer, index, mapping))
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

static struct dso *dso_new(const struct sideband *record, size_t path_length)
{
	size_t bytes = offsetof(struct dso, path) + path_length + 1;
	struct dso *dso = ref_new(MAX(bytes, sizeof(*dso)), NULL);

	if (!dso)
		return NULL;
	memcpy(dso->path, record->name, path_length);
	dso->may_be_chrooted = record->may_be_chrooted && sideband_maps_file(record);
	if (record->build_id_size)
		memcpy(dso->build_id, record->build_id, dso->build_id_size = record->build_id_size);
	else
		dso->file = record->file;
	dso->hash =
		table_hash(&dso->hash + 1, bytes - offsetof(struct dso, hash) - sizeof(dso->hash));
	return dso;
}

struct dso *dso_with_build_id(const struct dso *dso, const uint8_t *build_id, size_t size)
{
	struct sideband record = { .name = dso->path,
				   .build_id = build_id,
				   .build_id_size = size,
				   .may_be_chrooted = dso->may_be_chrooted };

	return dso_new(&record, strlen(dso->path));
}

/* Takes dso, which may be NULL. */
static void add_range(struct maps **maps, const struct sideband *record, uint64_t time_ns,
		      struct dso *dso)
{
	add(maps, &(struct mapping){ record->start, record->end, record->offset, time_ns, dso });
	ref_drop(dso);
}

void maps_add_record(struct maps **maps, const struct sideband *record, uint64_t time_ns)
{
	bool is_kept = sideband_maps_file(record) || strcmp(record->name, "[vdso]") == 0;

	add_range(maps, record, time_ns,
		  is_kept ? dso_new(record, sideband_path_length(record->name)) : NULL);
}

bool mapping_is_of_record(const struct mapping *mapping, const struct sideband *record)
{
	struct dso *dso = dso_new(record, sideband_path_length(record->name));
	bool is_same = dso && dso->hash == mapping->dso->hash && mapping->start == record->start &&
		       mapping->end == record->end && mapping->offset == record->offset;

	ref_drop(dso);
	return is_same;
}

void maps_add_symbol(struct maps **maps, const struct sideband *record, uint64_t time_ns)
{
	add_range(maps, record, time_ns,
		  record->name[0] ? dso_new(record, strlen(record->name)) : NULL);
}

/* With a path, the mapping's file is given that one in place of its own. */
static void add_copy(struct maps **maps, struct mapping mapping, const char *path)
{
	const struct dso *dso = mapping.dso;
	struct sideband record = { .name = path,
				   .build_id = dso->build_id,
				   .build_id_size = dso->build_id_size,
				   .file = dso->file };

	mapping.dso = path ? dso_new(&record, strlen(path)) : ref_share(dso);
	add(maps, &mapping);
	ref_drop(mapping.dso);
}

/* The path that base gives to the same mapping, or NULL. */
static const char *find_path(const struct maps *base, const struct mapping *mapping)
{
	const struct mapping *same = maps_find(base, mapping->start);

	return same && !same->dso->may_be_chrooted &&
			       same->start - same->offset == mapping->start - mapping->offset
		       ? same->dso->path
		       : NULL;
}

/* Both lists are in order, so each mapping is added at or near the end. */
struct maps *maps_merge(const struct maps *base, uint64_t base_ns, const struct maps *recorded)
{
	size_t count = recorded ? recorded->count : 0, next = 0;
	struct maps *maps = NULL;

	for (size_t i = 0; i <= count; i++) {
		const struct mapping *top = i < count ? &recorded->mappings[i] : NULL;

		for (; next < base->count && (!top || base->mappings[next].start < top->end);
		     next++)
			if (base->mappings[next].since_ns <= base_ns)
				add(&maps, &base->mappings[next]);
		if (top)
			add_copy(&maps, *top,
				 top->dso->may_be_chrooted && top->since_ns <= base_ns
					 ? find_path(base, top)
					 : NULL);
	}
	if (maps && recorded && recorded->chrooted_ns <= base_ns)
		maps->chrooted_ns = 0;
	return maps;
}

struct maps *maps_trust_paths(const struct maps *maps, uint64_t since_ns)
{
	struct maps *copy = NULL;

	for (const struct mapping *at = maps->mappings; at < maps->mappings + maps->count; at++)
		add_copy(&copy, *at,
			 at->dso->may_be_chrooted && at->since_ns >= since_ns ? at->dso->path
									      : NULL);
	if (copy)
		copy->chrooted_ns = 0;
	return copy;
}

/* The file spells a newline \012, and escapes nothing else. */
static void restore_newlines(char *path)
{
	char *out = path;

	for (; *path; path++) {
		bool is_newline = path[0] == '\\' && strncmp(path + 1, "012", 3) == 0;

		*out++ = (char)(is_newline ? '\n' : *path);
		path += is_newline ? 3 : 0;
	}
	*out = '\0';
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE    PATH" */
bool maps_parse_line(char *line, struct sideband *ret)
{
	const char *space = strchr(line, ' ');
	int path_at = 0;

	*ret = (struct sideband){ .kind = SIDEBAND_MMAP };
	if (!space || strnlen(space, 4) < 4 || space[3] != 'x' ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &ret->start, &ret->end, &ret->offset, &ret->file.major, &ret->file.minor,
		   &ret->file.inode, &path_at) < 6)
		return false;
	restore_newlines(line + path_at);
	ret->name = line + path_at;
	return path_at && ret->start < ret->end;
}

const struct mapping *maps_find_range(const struct maps *maps, uint64_t start, uint64_t end)
{
	size_t index = first_above(maps, start);

	return overlaps(maps, index, &(struct mapping){ .end = end }) ? &maps->mappings[index]
								      : NULL;
}
