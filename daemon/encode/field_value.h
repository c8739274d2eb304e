/* Writes the JSON of one field: its value, or its readable text. Follows the rules of put.h. */
#pragma once

#include "encode/json_extras.h"
#include "format/event_format.h"
#include "stack/ksyms.h"

/* Bounds the output for a record of n bytes by fixed + per_byte * n. */
struct field_encoder_bound {
	size_t fixed, per_byte;
};

/* What writing a value needs besides the record. */
struct field_encoder_context {
	const struct ksyms *ksyms;
	char *value_prefix, *text_prefix; /* of paths in the extras */
};

/* Each adds the most that the function below it writes and puts in the extras. */
void field_encoder_value_bound(const struct field *field,
			       const struct field_encoder_context *context,
			       struct field_encoder_bound *bound);

/* Returns NULL if the field lies outside the record. extras may be NULL. */
char *field_encoder_value_put(const struct field *field,
			      const struct field_encoder_context *context, const void *raw,
			      size_t size, char *out, struct json_extras *extras);

void field_encoder_text_bound(const struct field *field,
			      const struct field_encoder_context *context,
			      struct field_encoder_bound *bound);

/* The same, and returns out when the value has no readable form. */
char *field_encoder_text_put(const struct field *field, const struct field_encoder_context *context,
			     const void *raw, size_t size, char *out, struct json_extras *extras);
