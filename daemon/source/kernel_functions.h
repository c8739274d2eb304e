/* The kernel's functions that can be probed. The list is read when needed, and then forgotten. */
#pragma once

#include "source/tracefs.h"

struct kernel_function {
	const char *name;
	const char *module; /* or NULL */
};

/* The list ends with a NULL name, and holds until kernel_functions_forget(). */
int kernel_functions_load(struct tracefs *tracefs, const struct kernel_function **ret,
			  struct error *err);

bool kernel_functions_are_loaded(void);
void kernel_functions_forget(void);

/* Says why name is not in the list, which has been loaded. Returns -ENOENT. */
int kernel_functions_explain(const char *name, struct error *err);
