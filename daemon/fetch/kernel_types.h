/*
 * The kernel's own description of its types, BTF. It takes megabytes, so it is read when it is
 * needed and then forgotten. Every call may block, and is for one thread at a time.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "common/span.h"
#include "fetch/type.h"
#include "format/value_names.h"

#define FUNCTION_PARAMETERS_MAX 16

struct btf;

struct member_type {
	struct type type;
	uint32_t bit_offset;
	uint32_t bits; /* of a bit field, or 0 */
};

struct function_type {
	struct type result;
	size_t count;
	struct {
		const char *name;
		struct type type;
	} parameters[FUNCTION_PARAMETERS_MAX];
};

/*
 * Returns the kernel's types, and those of module too unless it is NULL or has none. They hold
 * until kernel_types_forget(). Without BTF it returns NULL, and err says why.
 */
const struct btf *kernel_types_load(const char *module, struct error *err);

bool kernel_types_are_loaded(void);
void kernel_types_forget(void);

/* tag is "struct", "union", "enum", or "" for a typedef. */
bool kernel_types_find(const struct btf *btf, struct span tag, const char *name, struct type *ret);
bool kernel_types_function(const struct btf *btf, const char *name, struct function_type *ret);

/* Looks into unnamed members too. An empty name finds the only member of a struct that has one. */
bool kernel_types_member(const struct btf *btf, uint32_t id, struct span name,
			 struct member_type *ret);

/* Calls visit with the name of each member. */
void kernel_types_each_member(const struct btf *btf, uint32_t id,
			      void (*visit)(void *userdata, const char *name), void *userdata);

/* Fills names if type is an enum. */
int kernel_types_enum_names(const struct btf *btf, const struct type *type,
			    struct value_names *names);

/* Returns false unless name is an enumerator, with one value wherever it is declared. */
bool kernel_types_enumerator(const struct btf *btf, struct span name, uint64_t *ret);
