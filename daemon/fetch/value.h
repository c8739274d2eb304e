/* What an expression stands for: a type, and the way in which a probe gets at it. */
#pragma once

#include "fetch/fetch.h"
#include "fetch/kernel_types.h"

/* The kernel's limit on one argument of a probe, its type included. */
#define ARGUMENT_LENGTH_MAX 63

struct value {
	struct type type;
	/*
	 * The value is base + offset or, with in_memory, what lies at that address. base is in the
	 * kernel's syntax. It has room to exceed the kernel's limit, so that a cut one is refused.
	 */
	char base[2 * ARGUMENT_LENGTH_MAX];
	int64_t offset;
	bool in_memory;
	unsigned reads;               /* of memory, within base. Each of them may fail. */
	unsigned bit_offset, bits;    /* of a bit field, within a value of its type */
	const struct field *argument; /* if it is a system call's argument, unchanged */
};

/* The state of compiling for one target. */
struct compiler {
	const struct fetch_target *target;
	struct fetch_plan *plan;
	struct error *err;
	const struct btf *btf; /* NULL until it is needed */
	bool has_prototype;
	struct function_type prototype;
};

/* Loads compiler->btf, or fails with the reason why `what` cannot be had. */
int compiler_need_types(struct compiler *compiler, const char *what);

/* Writes what fetches the value itself. */
void value_write(const struct compiler *compiler, const struct value *value, char *out,
		 size_t size);
void value_write_type(const struct type *type, char *out, size_t size);

/* Each replaces value with the result of one of C's operators. */
int value_index(struct compiler *compiler, struct value *value, int64_t index);
int value_member(struct compiler *compiler, struct value *value, struct span name);
int value_address(struct compiler *compiler, struct value *value);
int value_cast(struct compiler *compiler, struct value *value, const struct type *type);

/* Replaces a struct that only wraps one member, such as kuid_t, with that member. */
void value_unwrap(struct compiler *compiler, struct value *value);

/* Appends "; it has a, b, c" to the error, for a struct. Returns -EINVAL. */
int value_list_members(struct compiler *compiler, const struct type *type, const char *wanted);

/* Parses the name of a type, such as "const struct file *". */
int value_parse_type(struct compiler *compiler, struct span text, struct type *ret);
