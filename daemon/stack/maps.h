/* The executable mappings of a process. Sharing them is cheap: a change copies them first. */
#pragma once

#include "base/ref.h"
#include "perf/sideband.h"

/* Frames in further mappings have no file. */
#define MAPS_MAX 4096
#define MAPS_PATHS_MAX_BYTES ((size_t)512 * 1024)

/* A file that code is mapped from. */
struct dso {
	struct ref ref;
	uint64_t hash; /* of all that follows, so it is the same for the same file in any process */
	struct file_id file; /* if it has no build id */
	uint8_t build_id[BUILD_ID_MAX], build_id_size;
	bool may_be_chrooted; /* The path may start at the process's own root, and is not shown. */
	char path[];          /* or a name such as [vdso] */
};

static inline bool dso_is_vdso(const struct dso *dso)
{
	return strcmp(dso->path, "[vdso]") == 0;
}

/* Returns the same file as it is known by its build id, or NULL without memory. */
struct dso *dso_with_build_id(const struct dso *dso, const uint8_t *build_id, size_t size);

struct mapping {
	uint64_t start, end, offset;
	uint64_t since_ns; /* The time of its MMAP record, or 0 if it came from /proc. */
	struct dso *dso;
};

/* NULL has no mappings. */
struct maps {
	struct ref ref;
	size_t count, capacity;
	size_t bytes;              /* of the files' paths */
	uint64_t chrooted_ns;      /* The time of the last mapping that may_be_chrooted, or 0. */
	struct mapping mappings[]; /* by address */
};

/*
 * The record's mapping replaces whatever it overlaps. An anonymous one is not itself kept. When out
 * of memory, all the mappings are dropped.
 */
void maps_add_record(struct maps **maps, const struct sideband *record, uint64_t time_ns);

/* The same for code in no file, which is known by the record's name. */
void maps_add_symbol(struct maps **maps, const struct sideband *record, uint64_t time_ns);

/*
 * Returns the mappings that base had at base_ns, with the recorded ones on top, since those have
 * build ids and times. A recorded one that may be chrooted takes its path from base.
 */
struct maps *maps_merge(const struct maps *base, uint64_t base_ns, const struct maps *recorded);

/* Returns a copy for a process that is now known not to have been chrooted since since_ns. */
struct maps *maps_trust_paths(const struct maps *maps, uint64_t since_ns);

static inline bool maps_are_full(const struct maps *maps)
{
	return maps && (maps->count >= MAPS_MAX || maps->bytes >= MAPS_PATHS_MAX_BYTES);
}

/* Makes an MMAP record of a line of /proc/PID/maps without its newline, if that maps code. */
bool maps_parse_line(char *line, struct sideband *ret);

/* Whether the record would make just this mapping. */
bool mapping_is_of_record(const struct mapping *mapping, const struct sideband *record);

/* The first mapping that has an address from start to before end, or NULL. */
const struct mapping *maps_find_range(const struct maps *maps, uint64_t start, uint64_t end);

static inline const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	return maps_find_range(maps, address, address + 1);
}

/* A mapping that was made after time_ns has replaced the one that the address was in. */
static inline const struct mapping *maps_find_at(const struct maps *maps, uint64_t address,
						 uint64_t time_ns)
{
	const struct mapping *mapping = maps_find(maps, address);

	return mapping && mapping->since_ns <= time_ns ? mapping : NULL;
}
