/* Walks the copy of a user stack in a sample. It trusts neither the copy nor the rules. */
#pragma once

#include "perf/sample.h"
#include "stack/maps.h"
#include "unwind/rules.h"

#define UNWIND_FRAMES_MAX 512

/* Whether size bytes from the helper are a page that unwind_page_find() can search. */
bool unwind_page_is_valid(const struct unwind_page *page, size_t size);

/* The rule at an offset in the file, for a page that has rows. */
const struct unwind_rule *unwind_page_find(const struct unwind_page *page, uint64_t offset);

struct walk {
	const struct sample *sample;
	const struct maps *maps; /* may be NULL */
	size_t count;            /* of frames so far */
	/* Returns the rule for the last frame, by its offset in the file; or NULL to end there. */
	const struct unwind_rule *(*find_rule)(struct walk *walk, const struct mapping *mapping,
					       uint64_t offset);
};

/*
 * Writes up to UNWIND_FRAMES_MAX addresses, innermost first, and sets count. Each but the
 * first lies just past an instruction, as a return address does. Returns whether the chain is
 * whole: it ends at an entry point, or the task has no user stack.
 */
bool walk_stack(struct walk *walk, uint64_t *frames);
