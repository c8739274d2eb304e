/*
 * A plan has arguments, which the kernel records, and outputs, which users see. The arguments are
 * internal fields of the probe's format, and each output is a further field that lies over them.
 *
 * The kernel leaves stale bytes where it cannot read a number, but marks a string that it cannot
 * read. So a number in memory has a fault check: a string that is fetched from the same address.
 */
#pragma once

#include "fetch/mount_table.h"
#include "fetch/value.h"
#include "filter/filter.h"

/* The kernel takes 128, and the probe's owner adds one. */
#define PLAN_ARGUMENTS_MAX 127

struct argument {
	bool is_string;
	const struct field *field; /* once the plan is bound */
};

/* The arguments of a path(), by number. Those of the mount are -1 for a bare dentry. */
struct path_arguments {
	int names, levels;       /* the first name, the file's own, and how many there are */
	int top;                 /* the dentry above the last name */
	int root, device, flags; /* of the superblock */
	int mount_root_name, mount_root, mount_id;
};

struct output {
	struct field field; /* The format takes it over. */
	int argument;
	int fault_check; /* the string that says whether it could be read, or -1 */
	unsigned reads;  /* of memory, on the way to it */

	bool is_swapped;      /* from big-endian */
	unsigned signed_bits; /* of a signed bit field */
	uint32_t length_max;  /* of a string in an array, or 0 */
	struct path_arguments path;
	int string_of; /* the argument of a system call whose string this is, or -1 */
};

struct fetch_plan {
	struct text text;
	struct argument arguments[PLAN_ARGUMENTS_MAX];
	int argument_count;
	struct output *outputs;
	size_t output_count;

	/* The task's name is the last string. An earlier one that takes its room was cut. */
	int comm;
	int spare; /* The argument that counts the bytes that no string took, or 0. */
	bool needs_rewrite;
	struct mount_table *mounts;

	const struct event_format *format;
	size_t first_field; /* where the outputs start in it */
	size_t fixed_size;  /* of a record */
	struct predicate *predicate;
};

/* Each returns the number of the new argument. */
int plan_add_argument(struct compiler *compiler, const struct value *value, const char *type);
/* value is the string's first character, in memory. */
int plan_add_string(struct compiler *compiler, const struct value *value);

/* Each fills output from a value, and adds the arguments that it needs. */
int output_value(struct compiler *compiler, struct value *value, struct output *output);
int output_str(struct compiler *compiler, struct value *value, struct output *output);
int output_ipv4(struct compiler *compiler, struct value *value, struct output *output);
int output_ipv6(struct compiler *compiler, struct value *value, struct output *output);
int output_path(struct compiler *compiler, struct value *value, struct output *output);
