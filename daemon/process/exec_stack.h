/*
 * Reads a copy of the stack that exec has just built: argc, the pointers to the arguments and to
 * the environment, the auxiliary vector, a random gap, and then the strings. The copy ends early if
 * that gap holds a whole page. Nothing that this returns reaches into the environment.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "process/proc_attrs.h"

struct exec_stack {
	bool has_ids;
	struct ids ids; /* as the process's own user namespace numbers them */

	const char *arguments; /* in the copy, each with its NUL; or NULL */
	size_t arguments_size;
	bool is_whole; /* or else the copy ends among them */
};

/* address is that of the copy's first byte in the process, and a word has 4 or 8 bytes. */
struct exec_stack exec_stack_parse(const void *copy, size_t size, uint64_t address,
				   size_t word_bytes);

/* How much of the stack to copy, so as to reach across the gap to the arguments. */
uint32_t exec_stack_copy_bytes(size_t page_bytes);
