/* Names of probes, such as kprobe:vfs_read and uprobe:./app:main, as people type them. */
#pragma once

#include <stdbool.h>

bool probe_name_is_probe(const char *name);

/* Returns a copy of any event's name, with a relative path made absolute. The caller frees it. */
char *probe_name_absolute(const char *name);

/* Returns the glob for the probes whose function contains that of name. The caller frees it. */
char *probe_name_widen(const char *name);
