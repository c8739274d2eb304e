/* Standard output, written in large pieces that end at the end of a line. */
#pragma once

#include "ctl/base/ctl.h"

void output_init(void);

/* Prints a line of JSON that has no newline yet. */
void output_line(const char *json, size_t length);

/* Whether a write has failed, so that nothing more can arrive. */
bool output_broken(void);

/* A reader that has gone away is not a failure, but leaves the output broken. */
int output_flush(void);
