/* Gathers the sites of one event, which may lie in several files, and defines its probe. */
#pragma once

#include "source/elf_answer.h"
#include "source/source.h"
#include "source/uprobe_name.h"

/* All zeros has none. */
struct uprobe_sites {
	struct uprobe_site *items;
	size_t count;
};

/*
 * Adds all the sites of one file, or none. Those of a further file must have the same arguments,
 * or this returns -EINVAL. file_fd is borrowed.
 */
int uprobe_sites_add(struct uprobe_sites *sites, int file_fd, const struct elf_site *found,
		     size_t count, struct error *err);

/* Does the rest of a kind's `acquire`. */
int uprobe_sites_acquire(const struct uprobe_sites *sites, const struct source_request *request,
			 const char *event, const struct uprobe_name *name,
			 struct event_source *source, struct error *err);

void uprobe_sites_clear(struct uprobe_sites *sites);
