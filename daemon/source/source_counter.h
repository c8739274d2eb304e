/* What the other kinds, and `list`, need of the counters. */
#pragma once

#include "source/counter.h"
#include "source/source.h"

/* Whether the spec's counters are read at each interval, and give no samples. */
bool source_counter_is_counted(const struct spec *spec);

/* Appends the counters that this machine has, and whose names match the glob. */
int source_counter_list(const char *glob, struct strv *names);

/* For a name that is no tracepoint: replaces the message if a counter has nearly that name. */
void source_counter_suggest(const char *name, struct error *err);
