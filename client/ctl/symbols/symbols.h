/* Names user stack frames from the ELF files and the perf maps of this machine. */
#pragma once

#include "ctl/base/value.h"

/*
 * Returns the function that holds frame `index` of an event's user stack, valid until the next
 * call. Returns NULL unless the mapped file is found and proved; see mapped_file.h. host is the
 * event's.
 */
const char *symbols_name(json_object *event, const char *host, size_t index);

struct frame_label {
	char *text; /* The caller frees it. */
	bool is_function;
	bool is_final; /* The frame has this label in any event. */
};

/* The same for a frame of the event; without a function, it is the name of its file in brackets. */
struct frame_label symbols_label(json_object *frame, bool is_innermost, json_object *event,
				 const char *host);
