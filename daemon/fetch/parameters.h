/* The names with which an expression can start: a target's parameters, arg0 and the rest, and ret.
 */
#pragma once

#include "fetch/value.h"

/* Looks up the target's prototype, if it is a kernel function. */
void parameters_load(struct compiler *compiler);

/* Returns the name of the target's own parameter of this number, or NULL after the last. */
const char *parameters_name(const struct compiler *compiler, size_t index);

/* Returns -ENOENT, with no message, if there is no such name. */
int parameters_find(struct compiler *compiler, struct span name, struct value *ret);

/* Explains why there is no such name. */
int parameters_refuse(struct compiler *compiler, struct span name);
