/* Call chains, interned: equal ones are one object with one id, whichever process they came from.
 */
#pragma once

#include "base/text.h"
#include "perf/sample.h"
#include "stack/ksyms.h"
#include "stack/maps.h"

/* Past this, the oldest stacks that nothing else holds are forgotten. */
#define STACKS_MAX_BYTES MIB

struct frame {
	uint64_t dso_hash; /* 0 in the kernel, and where no file is known */
	uint64_t address;  /* In a file, this is the offset. */
};

struct stack {
	struct ref ref;
	uint64_t id; /* No other stack of this run has it. */
	bool is_truncated;
	size_t kernel_count, count; /* The kernel's frames come first, and the innermost first. */
	const struct frame *frames;
	struct dso **dsos; /* by frame */
	uint64_t code_ns;  /* The time by which its kernel frames are named. */
};

/* Set ksyms, and leave the rest zero. */
struct stack_table {
	struct interned_stack *stacks; /* oldest first */
	size_t bytes;
	uint64_t last_id;
	struct ksyms *ksyms;

	struct text key;
};

/*
 * Returns the sample's stack, which holds until the next call unless it is shared; or NULL without
 * memory. maps, which may be NULL, are those of the sample's process. The kernel cuts a chain at
 * frames_max.
 */
struct stack *stack_table_intern(struct stack_table *table, const struct sample *sample,
				 const struct maps *maps, size_t frames_max);
void stack_table_clear(struct stack_table *table);
