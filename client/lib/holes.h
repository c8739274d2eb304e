/* The seq numbers that an account has not seen yet, as sorted ranges. Zero-initialise it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Past this many ranges, the lowest is forgotten and can no longer be filled. */
#define HOLES_MAX 1024

struct hole {
	uint64_t start, end; /* end is not part of it */
};

struct holes {
	struct hole *items;
	size_t count;
};

/* Adds a range that overlaps no other. Gives -ENOMEM. */
int holes_add(struct holes *holes, uint64_t start, uint64_t end);

/* Removes a range, and says how many of its numbers were in holes. Gives -ENOMEM. */
int holes_fill(struct holes *holes, uint64_t start, uint64_t end, uint64_t *ret_filled);

void holes_clear(struct holes *holes);
