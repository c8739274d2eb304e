/* Learns from a format's print line which fields are addresses, enums, flags or symbols. */
#pragma once

#include "common/span.h"
#include "format/event_format.h"

/* Looks up an enumerator that the print line of event names. */
typedef bool enumerator_finder(const char *event, struct span name, uint64_t *ret);

/* line is what follows "print fmt:". find_enumerator may be NULL. Fails only when out of memory. */
int print_line_apply(struct event_format *format, const char *line,
		     enumerator_finder *find_enumerator);
