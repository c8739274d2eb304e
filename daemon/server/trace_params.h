/* Turns the parameters of `trace` into subscriptions, by the config's own rules. */
#pragma once

#include <json.h>

#include "config/config.h"

/* Adds to config. params may be NULL. A subscription that came from no config text has no name. */
int trace_params_read(struct json_object *params, struct config *config, struct error *err);
