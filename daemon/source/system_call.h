/* `fetch` on syscalls:sys_enter_*: a kprobe on the call's wrapper stands in for the tracepoint. */
#pragma once

#include "source/source.h"

/* source has been acquired as the tracepoint, and becomes the probe. */
int system_call_fetch(const struct source_request *request, struct event_source *source,
		      struct error *err);
