/* One screen of `top`. */
#pragma once

#include "ctl/base/terminal.h"
#include "ctl/base/value.h"

struct top_view {
	json_object *status, *previous; /* results of `status`; previous may be NULL */
	json_object *summaries;         /* the latest record of each summary subscription */
};

/* Writes lines that fit the size. */
void top_view_print(FILE *out, const struct top_view *view, struct terminal_size size);
