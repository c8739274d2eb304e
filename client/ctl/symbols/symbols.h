/* Names user stack frames from the ELF files and the perf maps of this machine. */
#pragma once

#include "ctl/base/value.h"

/*
 * Returns the function that holds frame `index` of an event's user stack, valid until the next
 * call. Returns NULL unless the mapped file is found and proved; see mapped_file.h. host is the
 * event's.
 */
const char *symbols_name(json_object *event, const char *host, size_t index);

/* The same, or else the name of the frame's file in brackets, in memory that the caller frees. */
char *symbols_label(json_object *event, const char *host, size_t index, bool *ret_is_function);
