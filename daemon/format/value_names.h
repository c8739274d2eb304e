/*
 * The names of a field's values. They give `text` in records, `values` in `describe`, and the names
 * that filters accept.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VALUE_NAMES_LABELS_MAX 4096
#define VALUE_NAMES_NAME_MAX 255
#define VALUE_NAMES_AFFIX_MAX 3

enum value_kind {
	NAMES_NONE,
	NAMES_ENUM,
	NAMES_FLAGS,
	NAMES_SIGNAL,
	NAMES_ERRNO, /* the labels are positive; the values are their negatives */
	NAMES_DEVICE,
	NAMES_SYMBOL,   /* the address of kernel code */
	NAMES_CONSTANT, /* the address of a string, which the labels hold */
	NAMES_PATH,     /* a pointer to a string, which the field's copy holds */
	NAMES_BUFFER,   /* a pointer to data, which the field's copy holds */
	NAMES_CPUS,     /* a bitmap */
};

/* Except under NAMES_CONSTANT, a name needs no escaping in JSON. */
struct label {
	uint64_t value;
	const char *name;
	size_t length;
};

struct value_names {
	enum value_kind kind;
	const struct label *labels; /* flags in the order of matching; any other kind by value */
	size_t count;
	bool owns_labels;
	uint64_t mask;     /* the bits of a value that the labels describe */
	bool either_sign;  /* an errno may be positive too */
	uint64_t no_flags; /* a first flag of value 0 applies when none of these bits is set */
	char separator[VALUE_NAMES_AFFIX_MAX + 1];
	uint64_t suffix_mask; /* any of these bits adds suffix to the flags: the + of R+ */
	char suffix[VALUE_NAMES_AFFIX_MAX + 1];
};

/* Adds a copy of name. names->kind must be set. A name that exceeds a limit is ignored. */
int value_names_add(struct value_names *names, uint64_t value, const char *name, size_t length);
int value_names_copy(struct value_names *names, const struct value_names *from);
void value_names_clear(struct value_names *names);

/* The first label of exactly this value, or NULL. Not for flags. */
const struct label *value_names_find(const struct value_names *names, uint64_t value);

/* Whether text is printable ASCII without quotes and backslashes. */
bool value_names_is_plain(const char *text, size_t length);
