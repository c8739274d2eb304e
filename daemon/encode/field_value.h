/* Writes the JSON of one field: its value, or its readable text. Follows the rules of put.h. */
#pragma once

#include "encode/json_extras.h"
#include "stack/ksyms.h"
#include "format/event_format.h"

/* Bounds the output for a record of n bytes by fixed + per_byte * n. */
struct plan_bound {
	size_t fixed, per_byte;
};

/* What writing a value needs besides the record. */
struct plan_context {
	const struct ksyms *ksyms;
	char *value_prefix, *text_prefix; /* of paths in the annex */
};

/* Each adds the most that the function below it writes and puts in the annex. */
void plan_value_bound(const struct field *field, const struct plan_context *context,
		      struct plan_bound *bound);

/* Returns NULL if the field lies outside the record. annex may be NULL. */
char *plan_value_put(const struct field *field, const struct plan_context *context, const void *raw,
		     size_t size, char *out, struct annex *annex);

void plan_text_bound(const struct field *field, const struct plan_context *context,
		     struct plan_bound *bound);

/* The same, and returns out when the value has no readable form. */
char *plan_text_put(const struct field *field, const struct plan_context *context, const void *raw,
		    size_t size, char *out, struct annex *annex);
