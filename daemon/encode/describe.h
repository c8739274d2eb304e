/* A tracepoint's schema, as `--describe` and the `describe` request give it. */
#pragma once

#include "base/text.h"
#include "format/event_format.h"
#include "source/counter.h"

/* Appends the members "event", "id" and "fields". */
void describe_event_format(const struct event_format *format, struct text *out);

/* Appends the members "scale" and "unit" where there are any, each after a comma. It takes NULL. */
void describe_counter_unit(const struct counter *counter, struct text *out);
