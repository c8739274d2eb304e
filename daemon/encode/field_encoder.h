/* Turns a tracepoint's raw records into JSON, by a plan that is compiled once. */
#pragma once

#include "encode/json_extras.h"
#include "base/strv.h"
#include "stack/ksyms.h"
#include "format/event_format.h"

struct plan;

struct plan_spec {
	const struct tracepoint *tracepoint; /* borrowed for the plan's life */
	const struct strv *fields; /* empty: all but data buffers; unknown names are passed over */
	const char
		*path_prefix; /* of its values in "bytes" and "truncated": "" or ".end.fields." */
	struct ksyms *ksyms;  /* loaded only if a chosen field needs it */
};

/* May block. Every other call is quick and allocates nothing for valid UTF-8. */
int plan_new(const struct plan_spec *spec, struct plan **ret, struct error *err);
void plan_free(struct plan *plan);

/* The most that a call below writes and adds to the annex, together, for a record of this size. */
size_t plan_max_bytes(const struct plan *plan, size_t raw_size);

/*
 * Writes "fields":{...} and, unless it would be empty, ,"text":{...}. Returns the new end, or NULL
 * if a field lies outside the record.
 */
char *plan_encode(struct plan *plan, const void *raw, size_t size, char *out, struct annex *annex);

/*
 * One of the plan's fields by itself, for a summary's key. Both return NULL as plan_encode() does.
 * plan_put_text() writes a JSON string, or returns out when the value has no readable form.
 */
char *plan_put_value(const struct plan *plan, const struct field *field, const void *raw,
		     size_t size, char *out, struct annex *annex);
char *plan_put_text(const struct plan *plan, const struct field *field, const void *raw,
		    size_t size, char *out);
