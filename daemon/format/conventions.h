/* Infers a field's meaning from its name, where the print line shows only a number. */
#pragma once

#include "format/event_format.h"

/* Returns whether the field is an argument of a system call. */
bool conventions_is_argument(const struct event_format *format, const struct field *field);

/*
 * Call it after print_line_apply(). The print line's value names take precedence, except for the
 * flags of open().
 */
void conventions_apply(struct event_format *format);

/* The same for one field of a probe, which has no value names yet. */
void conventions_name_value(const struct event_format *format, struct field *field);
