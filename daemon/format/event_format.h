/* An event's fields, as its format file in tracefs describes them. It is read-only once parsed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "format/bits.h"
#include "format/value_names.h"

/* In common_flags: a hard interrupt, a soft one, or an NMI. */
#define COMMON_FLAGS_IRQ 0x58

#define PATH_ELLIPSIS "..."

enum field_type {
	FIELD_INTEGER,
	FIELD_BOOLEAN,
	FIELD_STRING,
	FIELD_POINTER,
	FIELD_ADDRESS,
	FIELD_ARRAY,
};

enum field_storage {
	STORED_FIXED,
	STORED_DATA_LOC, /* the field holds the length and the offset of the value */
	STORED_REL_LOC,  /* the same, with the offset counted from the field's end */
	STORED_TAIL,     /* the value runs to the end of the record */
};

enum address_kind {
	ADDRESS_IPV4,
	ADDRESS_IPV6,
	ADDRESS_MAC,
	ADDRESS_UUID,
	ADDRESS_GUID, /* a UUID whose first three groups are little-endian */
	ADDRESS_SOCKET,
};

struct field {
	char *name;
	const char *alias; /* another name by which a config may refer to it, or NULL */
	char *c_type;
	enum field_type type;
	bool is_signed; /* as the C type declares */

	enum field_storage storage;
	uint32_t offset, size;
	uint8_t width;      /* significant bytes of the value, or of each element of an array */
	bool kernel_signed; /* how the kernel's filters compare it */
	bool is_argument;   /* of a system call: a whole register, whatever the C type */
	bool is_buffer;     /* application data, published only if `fields` names it */

	bool all_ones_is_zero; /* for field_read_integer(): the kernel writes "none" in both ways */

	enum field_type element;   /* of an array */
	enum address_kind address; /* of an address */
	struct value_names names;
	const struct field *copy; /* the kernel's copy of what a pointer points to, or NULL */

	/* The rest is for the fields of probes. */
	const struct field *string; /* the whole string that a pointer points to, or NULL */
	uint32_t state_offset;      /* of a 32-bit word that is 0 if the value is null; or 0 */
	bool is_absent;             /* It is always null, and has no place in the record. */
	bool is_path;               /* If it is cut, PATH_ELLIPSIS stands for its start. */
	bool is_unique;             /* It names an object, and no later one has the same value. */
};

struct event_format {
	char *name; /* system:name */
	uint32_t id;
	struct field *fields; /* common_* and __* too */
	size_t field_count;
	const struct field *common_flags; /* may be NULL */
};

void field_clear(struct field *field);
void event_format_free(struct event_format *format);

/* Makes room for more fields, which moves the others. */
int event_format_reserve(struct event_format *format, size_t more);

/* Returns NULL if there is no such field. err, which may be NULL, then suggests a similar name. */
const struct field *event_format_field(const struct event_format *format, const char *name,
				       struct error *err);

/* Whether common_flags says that the record was raised in a hard or soft interrupt or an NMI. */
static inline bool event_format_in_irq(const struct event_format *format, const void *raw,
				       size_t size)
{
	const struct field *flags = format->common_flags;

	return flags && flags->offset < size &&
	       ((const uint8_t *)raw)[flags->offset] & COMMON_FLAGS_IRQ;
}

/*
 * Each reads a field of a raw record, and returns false if it lies outside the record.
 * field_read_integer() takes integers, booleans and pointers: it cuts the value to its C type and
 * extends the sign. field_read_bytes() takes the rest, and ends a string before its NUL.
 */
bool field_read_integer(const struct field *field, const void *raw, size_t size, uint64_t *ret);
bool field_read_bytes(const struct field *field, const void *raw, size_t size, const void **ret,
		      size_t *ret_size);

static inline bool field_may_be_null(const struct field *field)
{
	return field->state_offset || field->is_absent;
}

/* Whether the probe could not read the value. Ask before reading it. */
static inline bool field_is_null(const struct field *field, const void *raw, size_t size)
{
	return UNLIKELY(field_may_be_null(field)) &&
	       (field->is_absent || (field->state_offset + 4 <= size &&
				     !bits_load((const char *)raw + field->state_offset, 4)));
}

/* Whether it is a probe's string, and not whole. Such a string has no NUL. */
bool field_is_cut(const struct field *field, const void *raw, size_t size);

/* Whether it is the kernel's own bookkeeping (common_* and __*), which records leave out. */
bool field_is_internal(const struct field *field);

/* Returns whether field_read_integer() can read the field. */
static inline bool field_is_number(const struct field *field)
{
	return field->type == FIELD_INTEGER || field->type == FIELD_BOOLEAN ||
	       field->type == FIELD_POINTER;
}

static inline bool field_is_ip_address(const struct field *field)
{
	return field->type == FIELD_ADDRESS &&
	       (field->address == ADDRESS_IPV4 || field->address == ADDRESS_IPV6 ||
		field->address == ADDRESS_SOCKET);
}

/* Returns whether the kernel's filters treat the field as a pointer to a string. */
bool field_points_to_string(const struct field *field);
