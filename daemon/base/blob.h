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
	struct blob *blob = ref_new(sizeof(*blob) + size + 1, NULL);

	if (blob && size)
		memcpy(blob->data, data, blob->size = size);
	return blob;
}

/* Returns NULL for NULL. */
static inline const void *blob_data(const struct blob *blob)
{
	return blob ? blob->data : NULL;
}
