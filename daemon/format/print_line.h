/* Learns from a format's print line which fields are addresses, enums, flags or symbols. */
#pragma once

#include "format/event_format.h"

/* line is what follows "print fmt:". Fails only when out of memory. */
int print_line_apply(struct event_format *format, const char *line);
