/* The daemon's life: the order in which it starts, reloads on a signal, and stops. */
#pragma once

#include "engine/engine.h"
#include "options.h"

/* Returns the exit status. */
int service_run(struct event_base *base, struct engine *engine, const struct options *options);
