/* Runs a field encoder with no byte to spare on either side, so that ASan sees any overrun. */
#pragma once

#include <stdlib.h>

#include "base/put.h"
#include "encode/field_encoder.h"

/* Returns a JSON object as a new string, or NULL if the record is undecodable. */
static inline char *encode_record(struct field_encoder *field_encoder, const void *record,
				  size_t size)
{
	size_t room = field_encoder_max_bytes(field_encoder, size);
	char *raw = malloc(MAX(size, 1)), *out = malloc(room);
	struct json_extras extras = { 0 };
	struct text json = { 0 };

	if (!raw || !out)
		abort();
	const char *end =
		field_encoder_put(field_encoder, memcpy(raw, record, size), size, out, &extras);

	if (end) {
		if (end - out + json_extras_length(&extras) > room)
			abort();
		text_puts(&json, "{");
		text_append(&json, out, end - out);
		char *tail =
			text_reserve(&json, json_extras_length(&extras) + JSON_EXTRAS_FRAME_MAX);

		text_commit(&json, json_extras_put(&extras, tail));
		text_puts(&json, "}");
	}
	json_extras_clear(&extras);
	free(raw);
	free(out);
	return json.data;
}
