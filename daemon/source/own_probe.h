/* Kprobes that the daemon defines for its own ends, and that no config names. */
#pragma once

#include "source/source.h"

struct own_probe {
	const char *function;
	bool is_return;
	/*
	 * A constant "NAME=FETCHARG:TYPE ...", or NULL. "{task_struct signal.flags}" stands for
	 * that member of the struct that the first parameter points to, as BTF places it.
	 */
	const char *args;
	const char *fetch; /* in place of args: items in the `fetch` language */
};

/*
 * Worker. Makes a source whose format is called `name`. Returns -EACCES if tracefs is read-only,
 * and another errno if this kernel lacks something that the probe needs. The source is then all
 * zeros.
 */
int own_probe_acquire(struct source_catalog *catalog, const struct own_probe *probe,
		      const char *name, struct event_source *source, struct error *err);
