/* The functions of an ELF file, by their offsets in it. */
#pragma once

#include "ctl/base/ctl.h"

struct function_table;

/* Borrows the descriptors, of which debug_fd may be -1. Returns NULL if the file is not ELF. */
struct function_table *function_table_read(int fd, int debug_fd);
void function_table_free(struct function_table *table);

size_t function_table_count(const struct function_table *table);

/* Returns the demangled name of the function at the offset, or NULL. The table owns it. */
const char *function_table_find(struct function_table *table, uint64_t offset);
