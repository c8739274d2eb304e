/* The functions and variables that .dynsym and .symtab define. */
#pragma once

#include "elf/elf_file.h"

struct symbol {
	char *name;
	/* What tells it from others of its name: a version, a source file, or else "global". */
	const char *qualifier;
	uint64_t address, size;
	unsigned type;       /* STT_FUNC, STT_GNU_IFUNC or STT_OBJECT */
	bool is_old_version; /* Programs that are linked today get another. */
};

struct symbols {
	struct symbol *items; /* by address */
	size_t count;
	bool is_stripped;
};

int symbols_read(struct symbols *symbols, const struct elf_file *file, struct error *err);
void symbols_clear(struct symbols *symbols);

/* Whether a symbol or the unwind table says that a function starts at this address. */
bool symbols_start_function(const struct symbols *symbols, const struct elf_file *file,
			    uint64_t address);

#define SYMBOLS_EACH(symbol, symbols)                                                              \
	for (const struct symbol *(symbol) = (symbols)->items;                                     \
	     (symbol) && (symbol) < (symbols)->items + (symbols)->count; (symbol)++)
