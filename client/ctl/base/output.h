/* Standard output, written in large pieces that end at the end of a line. */
#pragma once

#include "ctl/base/value.h"

void output_init(void);

/* Prints a line of JSON that has no newline yet. With `escape`, terminal_write_json() does. */
void output_line(const char *json, size_t length, bool escape);

/* Prints a tree as one line of escaped JSON. */
void output_json(json_object *tree);

/* Whether a write has failed, so that nothing more can arrive. */
bool output_broken(void);

/* A reader that has gone away is not a failure, but leaves the output broken. */
int output_flush(void);
