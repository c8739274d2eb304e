#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>

#include "base/util.h"

static atomic_size_t used[MEMORY_KIND_COUNT], budget = SIZE_MAX;

void memory_charge(enum memory_kind kind, ptrdiff_t bytes)
{
	atomic_fetch_add_explicit(&used[kind], (size_t)bytes, memory_order_relaxed);
}

size_t memory_used_by(enum memory_kind kind)
{
	return atomic_load_explicit(&used[kind], memory_order_relaxed);
}

size_t memory_used(void)
{
	return memory_used_by(MEMORY_RINGS) + memory_used_by(MEMORY_TABLES) +
	       memory_used_by(MEMORY_BACKLOGS);
}

void memory_set_budget(size_t bytes)
{
	budget = bytes;
}

size_t memory_budget(void)
{
	return budget;
}

bool memory_has_room(size_t bytes)
{
	return memory_used() + bytes <= memory_budget();
}

bool memory_tables_are_full(void)
{
	size_t limit = memory_budget(), rings = memory_used_by(MEMORY_RINGS);

	return memory_used_by(MEMORY_TABLES) > (limit - MIN(rings, limit)) / 4 * 3;
}
