/*
 * Fields that the daemon works out from what a hook_probe records. The kernel knows nothing of
 * them, so it runs the source's kernel_filter, and the daemon runs the user's.
 */
#pragma once

#include "filter/filter.h"
#include "source/source.h"

/* The strings of one record take at most this much together, with their NULs. */
#define DERIVED_STRINGS_BYTES_MAX (48 * KIB)

struct derived_field {
	const char *name, *c_type;
	const struct value_names *names; /* or NULL */
	enum field_type type;
	uint32_t size; /* of a number or an IP address */
	bool is_path, is_unique;
};

/* It is the first member of the source's state. */
struct derived {
	const struct field *fields, *comm;
	size_t kernel_bytes, fixed_bytes;
	struct predicate *predicate;
};

/* Refuses the keys that do not suit such a source. It serves as a kind's `check`. */
int derived_check(const struct spec *spec, struct error *err);

/* Adds the fields to the source's format, which has "__comm", and sets its compile_filter. */
int derived_init(struct event_source *source, const struct derived_field *fields, size_t count,
		 struct error *err);
void derived_clear(struct derived *derived);

/*
 * These build a record, one at a time and on the loop. A field is given by its index in the list
 * above, and is null unless it is set.
 */
void derived_begin(const struct derived *derived, const struct sample *sample);
void derived_set_number(const struct derived *derived, size_t index, uint64_t value);
void derived_set_address(const struct derived *derived, size_t index, const void *bytes);
void derived_set_string(const struct derived *derived, size_t index, const char *text, bool is_cut);

/* Points sample->raw at the record. Returns whether it passes the user's filter. */
bool derived_finish(const struct derived *derived, struct sample *sample);
