/* Records, for people. Everything that is written is safe for a terminal. */
#pragma once

#include "ctl/base/terminal.h"
#include "ctl/base/value.h"

/* How events are printed. At first, all of this is off. */
struct print_style {
	bool is_verbose;   /* Nothing is left out. */
	bool wraps;        /* Lines are wrapped to the width of standard output. */
	const char *asked; /* Fields whose names are words of this are not left out; or NULL. */
};

void print_set_style(struct print_style style);

void print_record(FILE *out, const struct tpd_record *record);

/* Writes " name=value" for each member of fields, in its readable form if `text` has one. */
void print_fields(FILE *out, json_object *fields, json_object *text);

/* Writes a value of any type, as one word. */
void print_value(FILE *out, json_object *value);

/* Writes what a reload changed, on one line with no newline. */
void print_reload(FILE *out, json_object *reload);
