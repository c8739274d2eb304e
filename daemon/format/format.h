/* Makes a tracepoint from the text of its format file. Does no I/O. */
#pragma once

#include "format/event_format.h"

#define FORMAT_BYTES_MAX (256 * KIB)
#define FORMAT_FIELDS_MAX 512

/* name is "system:name". A bad field line is an error; a bad print line only costs value names. */
int format_parse(const char *name, const char *text, struct event_format **ret, struct error *err);

/* Whether a field points to constant strings, which the text of printk_formats then supplies. */
bool format_needs_constants(const struct event_format *format);
int format_add_constants(struct event_format *format, const char *printk_formats);
