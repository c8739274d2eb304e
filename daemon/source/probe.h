/* Makes a source of a probe and the fields that `fetch` asks of it. */
#pragma once

#include "fetch/fetch.h"
#include "source/dynamic_event.h"

/*
 * For a kind's `acquire`, in place of dynamic_event_acquire(). targets has an entry for each site,
 * and the sites' own args are ignored. It sets the source's plan, rewrite and compile_filter.
 */
int probe_acquire(const struct source_request *request, const char *name,
		  const struct probe_definition *definition, const struct fetch_target *targets,
		  struct event_source *source, struct error *err);
