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
	bool kernel_is_truncated, user_is_truncated;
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

/* A sample's addresses, innermost first. */
struct chain {
	const uint64_t *kernel, *user;
	struct dso *const *user_dsos; /* If set, each that is not NULL replaces the mapping's. */
	size_t kernel_count, user_count;
	bool kernel_is_truncated, user_is_truncated;
};

/* The chain that the kernel has put in the sample, and has cut at frames_max. */
struct chain chain_of_sample(const struct sample *sample, size_t frames_max);

/*
 * Returns the chain's stack, which holds until the next call unless it is shared; or NULL without
 * memory. maps, which may be NULL, are those of the sample's process.
 */
struct stack *stack_table_intern(struct stack_table *table, const struct chain *chain,
				 const struct maps *maps, uint64_t time_ns);
void stack_table_clear(struct stack_table *table);

/* Bytes that are equal just when two stacks are, even if the table has forgotten one between. */
static inline const void *stack_key(const struct stack *stack, size_t *ret_size)
{
	*ret_size = (stack->count + 1) * sizeof(struct frame);
	return stack->frames - 1;
}
