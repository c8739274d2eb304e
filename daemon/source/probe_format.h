/* The format that the kernel would give a probe, so that describing one need not define it. */
#pragma once

#include "format/event_format.h"

/* args is "NAME=FETCHARG:TYPE ...". The format's id is 0. */
int probe_format_predict(const char *name, bool is_return, const char *args,
			 struct event_format **ret, struct error *err);
