/* The C type of a value in a fetch expression. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TYPE_NAME_MAX 95

enum type_kind {
	TYPE_OPAQUE, /* void, a function, a float, or a struct that is only declared */
	TYPE_INTEGER,
	TYPE_BOOL,
	TYPE_STRUCT, /* or a union */
};

/* A base type, behind any number of pointers, and perhaps an array of that. */
struct type {
	enum type_kind kind;
	char name[TYPE_NAME_MAX + 1];
	uint32_t size;
	uint32_t id; /* in BTF, of a struct or an enum; otherwise 0 */
	bool is_signed, is_char, is_big_endian;

	unsigned pointers;
	bool is_array;
	uint32_t count;
};

static inline bool type_is_pointer(const struct type *type)
{
	return type->pointers && !type->is_array;
}

/* Whether it is its base type itself, and of that kind. */
static inline bool type_is(const struct type *type, enum type_kind kind)
{
	return type->kind == kind && !type->pointers && !type->is_array;
}

static inline uint64_t type_size(const struct type *type)
{
	return (type->pointers ? sizeof(long) : type->size) *
	       (uint64_t)(type->is_array ? type->count : 1);
}
