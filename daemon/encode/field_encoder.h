/* Writes the fields of an event's raw records as JSON. The work of choosing how is done once. */
#pragma once

#include "base/strv.h"
#include "encode/json_extras.h"
#include "format/event_format.h"
#include "stack/ksyms.h"

struct field_encoder;

struct field_encoder_config {
	const struct event_format *format; /* must outlive the encoder */
	const struct strv *fields; /* empty: all but data buffers; unknown names are passed over */
	const char *path_prefix;   /* in "bytes" and "truncated": "" or ".end.fields." */
	struct ksyms *ksyms;       /* loaded only if a chosen field needs it */
};

/* May block. Every other call is quick and allocates nothing for valid UTF-8. */
int field_encoder_new(const struct field_encoder_config *config, struct field_encoder **ret,
		      struct error *err);
void field_encoder_free(struct field_encoder *encoder);

/*
 * Returns the most bytes that one call below writes to out and extras together, for a record of
 * raw_size bytes.
 */
size_t field_encoder_max_bytes(const struct field_encoder *encoder, size_t raw_size);

/*
 * Writes "fields":{...} and, unless it would be empty, ,"text":{...}. Returns the new end, or NULL
 * if a field lies outside the record.
 */
char *field_encoder_put(struct field_encoder *encoder, const void *raw, size_t size, char *out,
			struct json_extras *extras);

/*
 * These write one field, for a summary's key. Both return NULL as field_encoder_put() does.
 * field_encoder_put_text() writes a JSON string, or returns out if the value has no text.
 */
char *field_encoder_put_value(const struct field_encoder *encoder, const struct field *field,
			      const void *raw, size_t size, char *out, struct json_extras *extras);
char *field_encoder_put_text(const struct field_encoder *encoder, const struct field *field,
			     const void *raw, size_t size, char *out);
