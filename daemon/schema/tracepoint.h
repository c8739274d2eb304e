/* A tracepoint's fields, from its format file. It never changes once made. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum field_type {
	FIELD_INTEGER,
	FIELD_BOOLEAN,
	FIELD_STRING,
	FIELD_POINTER,
	FIELD_ADDRESS,
	FIELD_ARRAY,
};

struct field {
	char *name;
	char *c_type;
	enum field_type type;
	bool is_signed; /* as the C type declares */
};

struct tracepoint {
	char *name; /* system:name */
	uint32_t id;
	struct field *fields; /* common_* and __* too */
	size_t field_count;
};

void tracepoint_free(struct tracepoint *tracepoint);

/* Returns NULL, and fills err (which may be NULL) with the nearest name, if there is none. */
const struct field *tracepoint_field(const struct tracepoint *tracepoint, const char *name,
				     struct error *err);

/* Whether common_flags says that the record was raised in a hard or soft interrupt or an NMI. */
bool tracepoint_in_irq(const struct tracepoint *tracepoint, const void *raw, size_t size);

/*
 * Each reads a field of a raw record, and returns false if it lies outside the record.
 * field_read_integer() takes integers, booleans and pointers: it cuts the value to its C type and
 * extends the sign. field_read_bytes() takes the rest, and ends a string before its NUL.
 */
bool field_read_integer(const struct field *field, const void *raw, size_t size, uint64_t *ret);
bool field_read_bytes(const struct field *field, const void *raw, size_t size, const void **ret,
		      size_t *ret_size);
