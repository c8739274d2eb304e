/* The executable mappings of a process. Sharing them is cheap: a change copies them first. */
#pragma once

#include "base/ref.h"
#include "perf/sideband.h"

/* Frames in further mappings have no file. */
#define MAPS_MAX 4096

/* A file that code is mapped from. */
struct dso {
	struct ref ref;
	uint64_t hash; /* of all that follows, so it is the same for the same file in any process */
	uint8_t build_id[BUILD_ID_MAX], build_id_size;
	char path[]; /* or a name such as [vdso] */
};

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
	struct mapping mappings[]; /* by address */
};

/*
 * The record's mapping replaces whatever it overlaps. An anonymous one is not itself kept. When out
 * of memory, all the mappings are dropped.
 */
void maps_add_record(struct maps **maps, const struct sideband *record, uint64_t time_ns);

/* Adds those mappings of from that were made no later than until_ns. */
void maps_add_all(struct maps **maps, const struct maps *from, uint64_t until_ns);

/* Makes an MMAP record of a line of /proc/PID/maps without its newline, if that maps code. */
bool maps_parse_line(const char *line, struct sideband *ret);

/* The first mapping that has an address from start to before end, or NULL. */
const struct mapping *maps_find_range(const struct maps *maps, uint64_t start, uint64_t end);

static inline const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	return maps_find_range(maps, address, address + 1);
}
