/* Asks the kernel where its BPF programs lie. /proc/kallsyms does not say where they end. */
#pragma once

#include <stdint.h>

#include "base/text.h"

struct bpf_function {
	uint64_t start, end;
	char name[48];
};

/* Blocks. Appends a struct bpf_function for each; none, where bpf() is not allowed. */
void bpf_list_functions(struct text *found);
