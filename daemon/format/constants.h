/* Names that format files lack, and whose values do not change between kernels. */
#pragma once

#include "common/span.h"
#include "format/value_names.h"

extern const struct value_names constants_errno;
extern const struct value_names constants_signal;
extern const struct value_names constants_family;
extern const struct value_names constants_capability;
extern const struct value_names constants_directory;
extern const struct value_names constants_open_flags;

bool constants_find(const struct value_names *names, struct span name, uint64_t *ret);

/* Resolves an enumerator of a print line, such as TCP_LISTEN. */
bool constants_find_enum(struct span name, uint64_t *ret);
