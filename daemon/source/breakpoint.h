/* The name of a hardware breakpoint: mem:ADDRESS[/LENGTH][:ACCESS]. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

#define BREAKPOINT_PREFIX "mem:"

/*
 * Fills attr, and points *ret_rest at what follows the access. ADDRESS may be SYMBOL[+OFFSET], for
 * which it reads the file kallsyms, and returns -ENOENT if that has no such symbol.
 */
int breakpoint_parse(const char *name, const char *kallsyms, struct perf_event_attr *attr,
		     const char **ret_rest, struct error *err);
