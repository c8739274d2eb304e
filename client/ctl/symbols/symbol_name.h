/* The names of C++ and Rust functions as people write them, without parameters or hashes. */
#pragma once

#include "ctl/base/ctl.h"

/* A longer symbol stays as it is, and so does one of Rust whose name would be longer. */
#define SYMBOL_NAME_MAX 4096

/* The caller frees the result, which is a copy of any symbol that is not mangled. */
char *symbol_name_demangle(const char *symbol);

/* rust_name.c. These return NULL for a symbol that is not of their scheme. */
char *rust_name_legacy(const char *symbol);
char *rust_name_v0(const char *symbol);
