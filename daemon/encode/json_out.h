/* Writes text that came from a process as a JSON value. */
#pragma once

#include <stdint.h>

#include "encode/json_extras.h"

/* Where a record's values go. The path of one is prefix followed by its name. */
struct json_out {
	struct text *json;
	struct json_extras *extras;
	const char *prefix;
};

/* Appends before, then string or null. One that is not UTF-8 also goes into the extras. */
void value_put(const struct json_out *out, const char *before, const char *name,
	       const char *string);

/* The same for a number, which is null if negative. */
void value_put_number(const struct json_out *out, const char *before, int64_t number);
