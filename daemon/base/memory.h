/*
 * The memory that grows with the config and the load, against its budget. Rings are added up before
 * they are mapped. Tables may take most of what the rings leave, and backlogs have the rest.
 * Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum memory_kind {
	MEMORY_RINGS, /* with the perf events that write to them */
	MEMORY_TABLES,
	MEMORY_BACKLOGS,
	MEMORY_KIND_COUNT,
};

/* A negative number gives memory back. */
void memory_charge(enum memory_kind kind, ptrdiff_t bytes);

size_t memory_used_by(enum memory_kind kind);
size_t memory_used(void);

/* There is no limit until one is set. */
void memory_set_budget(size_t bytes);
size_t memory_budget(void);

bool memory_has_room(size_t bytes);
bool memory_tables_are_full(void);
