/* The names of C++ functions, as people write them, from libstdc++. The caller frees each result.
 */
#pragma once

/* Returns "ns::f(int, char)", or NULL if symbol is not the mangled name of a C++ function. */
char *demangle_signature(const char *symbol);

/* Returns the "ns::f" of such a signature, without a return type or parameters. */
char *demangle_name(const char *signature);
