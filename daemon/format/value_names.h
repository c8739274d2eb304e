/* What a field's values mean. It is the one source of `text`, of `values` and of names in filters.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LEGEND_LABELS_MAX 4096
#define LEGEND_NAME_MAX 255
#define LEGEND_MARK_MAX 3

/* The kernel's dev_t has the major number above this many bits of minor. */
#define DEVICE_MINOR_BITS 20

enum legend_kind {
	LEGEND_NONE,
	LEGEND_ENUM,
	LEGEND_FLAGS,
	LEGEND_SIGNAL,
	LEGEND_ERRNO, /* the labels are positive; the values are their negatives */
	LEGEND_DEVICE,
	LEGEND_SYMBOL,   /* the address of kernel code */
	LEGEND_CONSTANT, /* the address of a string, which the labels hold */
	LEGEND_PATH,     /* a pointer to a string, which the field's copy holds */
	LEGEND_BUFFER,   /* a pointer to data, which the field's copy holds */
	LEGEND_CPUS,     /* a bitmap */
};

/* Except under LEGEND_CONSTANT, a name needs no escaping in JSON. */
struct label {
	uint64_t value;
	const char *name;
	size_t length;
};

struct legend {
	enum legend_kind kind;
	const struct label *labels; /* flags in the order of matching; any other kind by value */
	size_t count;
	bool owns_labels;
	uint64_t mask;     /* the bits of a value that the labels speak of */
	bool either_sign;  /* an errno may be positive too */
	uint64_t no_flags; /* a first flag of value 0 applies when none of these bits is set */
	char separator[LEGEND_MARK_MAX + 1];
	uint64_t suffix_mask; /* any of these bits adds suffix to the flags: the + of R+ */
	char suffix[LEGEND_MARK_MAX + 1];
};

/* Adds a copy of name to a legend whose kind is set. What exceeds a limit is passed over. */
int legend_add(struct legend *legend, uint64_t value, const char *name, size_t length);
void legend_clear(struct legend *legend);

/* The first label of exactly this value, or NULL. Not for flags. */
const struct label *legend_find(const struct legend *legend, uint64_t value);

/* Whether text is printable ASCII without quotes and backslashes. */
bool legend_is_plain(const char *text, size_t length);
