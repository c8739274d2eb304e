/* Records, for people. Everything that is written is safe for a terminal. */
#pragma once

#include "ctl/base/terminal.h"
#include "ctl/base/value.h"

void print_record(FILE *out, const struct tpd_record *record);

/* Writes " name=value" for each member of fields, in its readable form if `text` has one. */
void print_fields(FILE *out, json_object *fields, json_object *text);

/* Writes a value of any type, as one word. */
void print_value(FILE *out, json_object *value);

/* Writes what a reload changed, on one line with no newline. */
void print_reload(FILE *out, json_object *reload);
