/* Translates the arguments in a marker's note, which are in the assembler's syntax. */
#pragma once

#include "base/text.h"
#include "elf/symbols.h"

/* Where a marker is. The kernel finds a variable by its distance from there. */
struct operand_site {
	const struct symbols *symbols;
	unsigned machine;
	uint64_t address;
};

/* Appends each of "-4@%edi 8@-16(%rbp)" with a space before it, as protocol.h describes. */
void operand_put_all(const struct operand_site *site, const char *arguments, struct text *out);
