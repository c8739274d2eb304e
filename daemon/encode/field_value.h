/* Writes the JSON of one field: its value, or its readable text. Follows the rules of put.h. */
#pragma once

#include "encode/json_extras.h"
#include "format/event_format.h"
#include "stack/ksyms.h"

/* Bounds the output for a record of n bytes by fixed + per_byte * n. */
struct size_bound {
	size_t fixed, per_byte;
};

/* What writing a value needs besides the record. */
struct field_context {
	const struct ksyms *ksyms;
	char *value_prefix, *text_prefix; /* of paths in the extras */
};

/* Each *_bound() adds to bound the most that the matching *_put() writes to out and extras. */
void field_value_bound(const struct field *field, const struct field_context *context,
		       struct size_bound *bound);

/* Returns NULL if the field lies outside the record. extras may be NULL. */
char *field_value_put(const struct field *field, const struct field_context *context,
		      const void *raw, size_t size, char *out, struct json_extras *extras);

void field_text_bound(const struct field *field, const struct field_context *context,
		      struct size_bound *bound);

/* Like field_value_put(), but writes the readable text. Returns out if the value has none. */
char *field_text_put(const struct field *field, const struct field_context *context,
		     const void *raw, size_t size, char *out, struct json_extras *extras);
