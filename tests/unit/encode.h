/* Runs a plan with no byte to spare on either side, so that ASan sees any overrun. */
#pragma once

#include <stdlib.h>

#include "base/put.h"
#include "encode/field_encoder.h"

/* Returns a JSON object as a new string, or NULL if the record is undecodable. */
static inline char *encode_record(struct plan *plan, const void *record, size_t size)
{
	size_t room = plan_max_bytes(plan, size);
	char *raw = malloc(MAX(size, 1)), *out = malloc(room);
	struct annex annex = { 0 };
	struct text json = { 0 };

	if (!raw || !out)
		abort();
	const char *end = plan_encode(plan, memcpy(raw, record, size), size, out, &annex);

	if (end) {
		if (end - out + annex_length(&annex) > room)
			abort();
		text_puts(&json, "{");
		text_append(&json, out, end - out);
		char *tail = text_reserve(&json, annex_length(&annex) + ANNEX_FRAME_MAX);

		text_commit(&json, annex_put(&annex, tail));
		text_puts(&json, "}");
	}
	annex_clear(&annex);
	free(raw);
	free(out);
	return json.data;
}
