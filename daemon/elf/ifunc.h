/*
 * The symbol of an IFUNC, such as strlen, is not the function but a resolver, which runs once and
 * returns the implementation that suits the CPU. Which one that is can differ between processes,
 * and finding out would mean running the file's code. So all of them get a probe.
 */
#pragma once

#include "elf/symbols.h"

#define IFUNC_TARGETS_MAX 32

/*
 * Finds the functions whose addresses the resolver's instructions load. Returns how many there are,
 * or 0 if they cannot be told.
 */
size_t ifunc_targets(const struct elf_file *file, const struct symbols *symbols,
		     const struct symbol *resolver, uint64_t targets[IFUNC_TARGETS_MAX]);
