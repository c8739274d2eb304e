/* A tracepoint's schema, as `--describe` and the `describe` request give it. */
#pragma once

#include "base/text.h"
#include "format/event_format.h"

/* Appends the members "event", "id" and "fields". */
void describe_event_format(const struct event_format *format, struct text *out);
