/* A summary of counters, for people. An estimate is marked with ~. */
#pragma once

#include "ctl/base/value.h"

/* Writes a line for each counter and, below them, a table of groups. Ends without a newline. */
void counters_print(FILE *out, json_object *summary, size_t groups_shown, size_t width);

/* Writes a table of rates: a heading, a row for the total, and rows for the busiest groups. */
void counters_print_rates(FILE *out, const char *sub, json_object *summary, size_t groups_shown,
			  size_t width);
