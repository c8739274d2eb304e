/* Turns a tracepoint's raw records into JSON, by a field encoder that is compiled once. */
#pragma once

#include "base/strv.h"
#include "encode/json_extras.h"
#include "format/event_format.h"
#include "stack/ksyms.h"

struct field_encoder;

struct field_encoder_config {
	const struct event_format *format; /* borrowed for the field encoder's life */
	const struct strv *fields; /* empty: all but data buffers; unknown names are passed over */
	const char
		*path_prefix; /* of its values in "bytes" and "truncated": "" or ".end.fields." */
	struct ksyms *ksyms;  /* loaded only if a chosen field needs it */
};

/* May block. Every other call is quick and allocates nothing for valid UTF-8. */
int field_encoder_new(const struct field_encoder_config *spec, struct field_encoder **ret,
		      struct error *err);
void field_encoder_free(struct field_encoder *field_encoder);

/* The most that a call below writes and adds to the extras, together, for a record of this size. */
size_t field_encoder_max_bytes(const struct field_encoder *field_encoder, size_t raw_size);

/*
 * Writes "fields":{...} and, unless it would be empty, ,"text":{...}. Returns the new end, or NULL
 * if a field lies outside the record.
 */
char *field_encoder_put(struct field_encoder *field_encoder, const void *raw, size_t size,
			char *out, struct json_extras *extras);

/*
 * One of the field encoder's fields by itself, for a summary's key. Both return NULL as
 * field_encoder_put() does. field_encoder_put_text() writes a JSON string, or returns out when the
 * value has no readable form.
 */
char *field_encoder_put_value(const struct field_encoder *field_encoder, const struct field *field,
			      const void *raw, size_t size, char *out, struct json_extras *extras);
char *field_encoder_put_text(const struct field_encoder *field_encoder, const struct field *field,
			     const void *raw, size_t size, char *out);
