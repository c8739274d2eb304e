/* Finds where probes go, and writes the answer that protocol.h describes. */
#pragma once

#include "base/text.h"
#include "elf/symbols.h"

/* Writes the whole answer, be it an error. kind is "functions" or "markers". */
void sites_answer(const void *bytes, size_t size, unsigned machine, const char *kind,
		  const char *pattern, struct text *out);
void sites_put_error(int code, const struct error *err, struct text *out);

/* Each appends the lines of the sites that pattern selects, or returns -ENOENT if there is none. */
int sites_of_functions(const struct elf_file *file, const struct symbols *symbols,
		       const char *pattern, struct text *out, struct error *err);
int sites_of_markers(const struct elf_file *file, const struct symbols *symbols,
		     const char *pattern, struct text *out, struct error *err);
