#include "holes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static void remove_at(struct holes *holes, size_t index)
{
	holes->count--;
	memmove(holes->items + index, holes->items + index + 1,
		(holes->count - index) * sizeof(struct hole));
}

int holes_add(struct holes *holes, uint64_t start, uint64_t end)
{
	if (holes->count == HOLES_MAX)
		remove_at(holes, 0);

	struct hole *items = reallocarray(holes->items, holes->count + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	holes->items = items;

	size_t index = holes->count++;

	for (; index > 0 && items[index - 1].start > start; index--)
		items[index] = items[index - 1];
	items[index] = (struct hole){ start, end };
	return 0;
}

int holes_fill(struct holes *holes, uint64_t start, uint64_t end, uint64_t *ret_filled)
{
	*ret_filled = 0;
	for (size_t i = holes->count; i-- > 0 && holes->items[i].end > start;) {
		struct hole *hole = &holes->items[i], was = *hole;

		if (was.start >= end)
			continue;
		*ret_filled += MIN(was.end, end) - MAX(was.start, start);
		if (was.start < start) {
			hole->end = start;
			return was.end > end ? holes_add(holes, end, was.end) : 0;
		}
		if (was.end > end)
			hole->start = end;
		else
			remove_at(holes, i);
	}
	return 0;
}

void holes_clear(struct holes *holes)
{
	free(holes->items);
	*holes = (struct holes){ 0 };
}
