/* The names of C++ functions, as people write them, from libstdc++. The caller frees each result.
 */
#pragma once

#include <stddef.h>

/* From libstdc++, whose header is for C++ only. The client loads it, and the helper links it. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

/* Returns "ns::f(int, char)", or NULL if symbol is not the mangled name of a C++ function. */
char *demangle_signature_with(typeof(__cxa_demangle) *demangle, const char *symbol);
#define demangle_signature(symbol) demangle_signature_with(__cxa_demangle, symbol)

/* Returns the "ns::f" of such a signature, without a return type or parameters. */
char *demangle_name(const char *signature);
