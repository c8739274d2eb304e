/* Parses the text of an event's format file. It does no I/O. */
#pragma once

#include "format/print_line.h"

#define FORMAT_BYTES_MAX (256 * KIB)
#define FORMAT_FIELDS_MAX 512

/*
 * name is "system:name". A malformed field line is an error. A malformed print line is not: the
 * fields then have no value names.
 */
int format_parse(const char *name, const char *text, struct event_format **ret, struct error *err);

/* The same, but asks find_enumerator for each name in a table of values that has no number. */
int format_parse_with(const char *name, const char *text, enumerator_finder *find_enumerator,
		      struct event_format **ret, struct error *err);

/*
 * Returns whether a field points to constant strings in the kernel. If so, pass the text of the
 * tracefs file printk_formats to format_add_constants().
 */
bool format_needs_constants(const struct event_format *format);
int format_add_constants(struct event_format *format, const char *printk_formats);
