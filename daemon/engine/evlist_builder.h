/* Works out what a subscription needs of the kernel: its events, their whole filters, its rings. */
#pragma once

#include "engine/subscription.h"

/*
 * Fills sub->config. A reload opens the events again just if that differs from the running
 * version's, so a key that reaches the kernel through here needs no other mention. What a key needs
 * of the tracker goes in find_need() in process/enricher.c.
 */
int evlist_builder_run(struct subscription *sub, struct error *err);
