/* Names code that a JIT has made, from the /tmp/perf-PID.map that it writes for perf. */
#pragma once

#include "ctl/base/value.h"

/*
 * Returns the name of the code at an address in the event's process, valid until the next call; or
 * NULL. host is that of the event, or "".
 */
const char *perf_map_name(json_object *event, const char *host, uint64_t address);

/* What such a file says, in lines of "START SIZE NAME". All zeros is the empty one. */
struct perf_map {
	char *text;
	struct perf_map_entry *entries; /* by address */
	size_t count;
};

/* Takes text, which comes from malloc(). */
void perf_map_parse(struct perf_map *map, char *text);
void perf_map_clear(struct perf_map *map);

/* The file has no times, so an address that two names have had gets neither. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);
