/* A tracepoint's schema, as `--describe` and the `describe` request give it. */
#pragma once

#include <json.h>

#include "format/event_format.h"

#define DESCRIBE_JSON_FLAGS (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

/* Returns a new object, or NULL when out of memory. */
struct json_object *describe_event_format(const struct event_format *format);
