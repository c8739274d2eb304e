/* The methods of api.sock. Each ends its call, at once or later. */
#pragma once

#include "server/call.h"

/* Parses the line, checks who may ask what, and runs the method. */
void methods_dispatch(struct call *call, const char *line, size_t length);

/* method_subscribe.c */
void method_subscribe(struct call *call);

/* method_status.c */
void method_status(struct call *call);
void method_totals(struct call *call);

/* method_catalog.c */
void method_list(struct call *call);
void method_describe(struct call *call);

/* method_control.c */
void method_reload(struct call *call);
void method_pause(struct call *call);
void method_resume(struct call *call);
void method_trigger(struct call *call);
void method_mark(struct call *call);
void method_trace(struct call *call);
void method_untrace(struct call *call);

/* For when all clients have been freed: ends the calls of `list` and `describe` that wait. */
void methods_drop_lookups(struct clients *clients);
