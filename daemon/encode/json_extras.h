/*
 * Collects a record's "bytes" and "truncated" members while its values are written. All zeros is
 * the empty annex. Both members are rare, so the usual cost is one test in annex_put().
 */
#pragma once

#include "base/text.h"

struct annex {
	struct text bytes;     /* ,"path":"hex" for each value that is not UTF-8 */
	struct text truncated; /* ,"path" for each value that is known to be cut */
};

/* What annex_put() writes around the entries. */
#define ANNEX_FRAME_MAX 32
/* What one value of size bytes can add to both members. */
#define ANNEX_ENTRY_MAX(path_length, size) (2 * (size_t)(path_length) + 2 * (size_t)(size) + 12)

/* A value's path is prefix followed by name. Neither may need escaping. */
void annex_add_bytes(struct annex *annex, const char *prefix, const char *name, const void *data,
		     size_t size);
void annex_add_truncated(struct annex *annex, const char *prefix, const char *name);
void annex_add_all(struct annex *annex, const struct annex *from);

static inline size_t annex_length(const struct annex *annex)
{
	return annex->bytes.length + annex->truncated.length;
}

char *annex_put_members(struct annex *annex, char *out);

/* Writes ,"bytes":{...} and ,"truncated":[...] where they have entries, and empties the annex. */
static inline char *annex_put(struct annex *annex, char *out)
{
	return UNLIKELY(annex_length(annex)) ? annex_put_members(annex, out) : out;
}

/* Forgets the entries and keeps the memory. */
void annex_reset(struct annex *annex);
void annex_clear(struct annex *annex);
