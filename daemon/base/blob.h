/* Bytes that never change and have several owners. */
#pragma once

#include <string.h>

#include "base/ref.h"

struct blob {
	struct ref ref;
	size_t size;
	char data[]; /* followed by a NUL, and aligned for any struct of integers */
};

/* Returns NULL when out of memory. */
static inline struct blob *blob_new(const void *data, size_t size)
{
	struct blob *blob = malloc(sizeof(*blob) + size + 1);

	if (blob) {
		*blob = (struct blob){ { 1, sizeof(*blob) + size, NULL }, size };
		*(char *)mempcpy(blob->data, size ? data : "", size) = '\0';
	}
	return blob;
}

/* The same, but it shares *last if that has these bytes. Otherwise the new blob replaces *last. */
static inline struct blob *blob_reuse(struct blob **last, const void *data, size_t size)
{
	if (!*last || (*last)->size != size || memcmp((*last)->data, data, size) != 0) {
		ref_drop(*last);
		*last = blob_new(data, size);
	}
	return ref_share(*last);
}

/* Returns NULL for NULL. */
static inline const void *blob_data(const struct blob *blob)
{
	return blob ? blob->data : NULL;
}
