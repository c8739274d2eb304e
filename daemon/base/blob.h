/* Bytes that never change and have several owners. One thread at a time may count them. */
#pragma once

#include <stdlib.h>
#include <string.h>

struct blob {
	unsigned references;
	size_t size;
	char data[]; /* followed by a NUL */
};

/* With NULL for data, the caller fills it in. Returns NULL when out of memory. */
static inline struct blob *blob_new(const void *data, size_t size)
{
	struct blob *blob = malloc(sizeof(*blob) + size + 1);

	if (!blob)
		return NULL;
	*blob = (struct blob){ .references = 1, .size = size };
	if (data)
		memcpy(blob->data, data, size);
	blob->data[size] = '\0';
	return blob;
}

/* These take NULL too. */
static inline struct blob *blob_share(struct blob *blob)
{
	if (blob)
		blob->references++;
	return blob;
}

static inline size_t blob_size(const struct blob *blob)
{
	return blob ? blob->size : 0;
}

static inline void blob_drop(struct blob **blob)
{
	if (*blob && --(*blob)->references == 0)
		free(*blob);
	*blob = NULL;
}
