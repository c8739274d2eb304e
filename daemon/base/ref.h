/* Objects with several owners. One thread at a time may count an object's owners. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"

/* The first member of each such object. */
struct ref {
	uint32_t count;
	uint32_t bytes;              /* of memory that the object holds */
	void (*clear)(void *object); /* Frees what the object points to. It may be NULL. */
};

/* Returns a zeroed object with one owner, or NULL. */
static inline void *ref_new(size_t bytes, void (*clear)(void *object))
{
	struct ref *ref = calloc(1, bytes);

	if (ref)
		*ref = (struct ref){ 1, bytes, clear };
	return ref;
}

/* All of these take NULL too. */
static inline void ref_keep(const void *object)
{
	if (object)
		((struct ref *)object)->count++;
}

/* The same, and it returns its argument. */
static inline void *ref_share(const void *object)
{
	ref_keep(object);
	return (void *)object;
}

static inline void ref_drop(const void *object)
{
	struct ref *ref = (struct ref *)object;

	if (!ref || --ref->count)
		return;
	if (ref->clear)
		ref->clear(ref);
	free(ref);
}

static inline size_t ref_bytes(const void *object)
{
	return object ? ((const struct ref *)object)->bytes : 0;
}
