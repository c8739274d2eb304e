/* Names that format files lack, and whose values do not change between kernels. */
#pragma once

#include "format/value_names.h"
#include "format/span.h"

extern const struct legend constants_errno;
extern const struct legend constants_signal;
extern const struct legend constants_family;
extern const struct legend constants_directory;
extern const struct legend constants_open_flags;

bool constants_find(const struct legend *legend, struct span name, uint64_t *ret);

/* Resolves an enumerator of a print line, such as TCP_LISTEN. */
bool constants_find_enum(struct span name, uint64_t *ret);
