/* The kernel's symbols at one moment, from /proc/kallsyms. A table never changes once it is read.
 */
#pragma once

#include <stdint.h>

#include "base/text.h"

/* A longer name is cut. */
#define KALLSYMS_NAME_MAX 128

enum symbol_kind {
	SYMBOL_NONE,
	SYMBOL_CORE,
	SYMBOL_MODULE,
	SYMBOL_BPF, /* Only its start is known. */
};

struct symbol {
	enum symbol_kind kind;
	uint64_t start;
	const char *name; /* safe inside a JSON string */
};

/* All zeros is the empty table. */
struct kallsyms {
	struct text entries, names;
	uint64_t core_start, core_end; /* of the code that is never unloaded */
};

/* Blocks. The modules' ranges come from the file `modules` beside path. */
int kallsyms_read(struct kallsyms *table, const char *path);
void kallsyms_clear(struct kallsyms *table);

/* The function that holds the address; or, for SYMBOL_BPF, the one that starts nearest below it. */
struct symbol kallsyms_find(const struct kallsyms *table, uint64_t address);

/* How much of a name is kept. */
size_t kallsyms_name_length(const char *name);
