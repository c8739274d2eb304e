/*
 * Collects a record's "bytes" and "truncated" members while its values are written. A zeroed struct
 * is empty. Both members are rare, so the usual cost is one test in json_extras_put().
 */
#pragma once

#include "base/text.h"

struct json_extras {
	struct text bytes;     /* ,"path":"hex" for each value that is not UTF-8 */
	struct text truncated; /* ,"path" for each value that is known to be cut */
};

/* What json_extras_put() writes around the entries. */
#define JSON_EXTRAS_FRAME_MAX 32
/* What one value of size bytes can add to both members. */
#define JSON_EXTRAS_ENTRY_MAX(path_length, size)                                                   \
	(2 * (size_t)(path_length) + 2 * (size_t)(size) + 12)

/* A value's path is prefix followed by name. Neither may need escaping. */
void json_extras_add_bytes(struct json_extras *extras, const char *prefix, const char *name,
			   const void *data, size_t size);
void json_extras_add_truncated(struct json_extras *extras, const char *prefix, const char *name);
void json_extras_add_all(struct json_extras *extras, const struct json_extras *from);

static inline size_t json_extras_length(const struct json_extras *extras)
{
	return extras->bytes.length + extras->truncated.length;
}

char *json_extras_put_members(struct json_extras *extras, char *out);

/* Writes ,"bytes":{...} and ,"truncated":[...] where they have entries, and empties the extras. */
static inline char *json_extras_put(struct json_extras *extras, char *out)
{
	return UNLIKELY(json_extras_length(extras)) ? json_extras_put_members(extras, out) : out;
}

/* Forgets the entries and keeps the memory. */
void json_extras_reset(struct json_extras *extras);
void json_extras_clear(struct json_extras *extras);
