/* The executable mappings of a process. Sharing is cheap: a change copies them first. */
#pragma once

#include <stdint.h>

#include "base/blob.h"
#include "perf/sideband.h"

/* Frames in further mappings have no file. */
#define MAPS_MAX 4096

struct mapping {
	uint64_t start, end, offset;
	struct blob *file; /* its path, or a name such as [vdso]; NULL for anonymous memory */
	uint8_t build_id[BUILD_ID_MAX], build_id_size;
};

/* NULL has no mappings. */
struct maps {
	unsigned references;
	size_t count, capacity;
	size_t bytes;              /* of the files' paths */
	struct mapping mappings[]; /* by address */
};

struct maps *maps_share(struct maps *maps);
void maps_drop(struct maps **maps);

/*
 * The mapping replaces whatever it overlaps, and its file gains an owner. An anonymous one only
 * does the first. When out of memory, all the mappings are dropped.
 */
void maps_add(struct maps **maps, const struct mapping *mapping);

/* The same for an MMAP record. */
void maps_add_record(struct maps **maps, const struct sideband *record);

/* Makes such a record of a line of /proc/PID/maps without its newline, if that maps code. */
bool maps_parse_line(const char *line, struct sideband *ret);

const struct mapping *maps_find(const struct maps *maps, uint64_t address);
size_t maps_bytes(const struct maps *maps);
