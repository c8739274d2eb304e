/* A filter once it is parsed and checked: every name is resolved and every test is possible. */
#pragma once

#include "filter/filter.h"

enum node_kind {
	NODE_OR,
	NODE_AND,
	NODE_NOT,
	NODE_NUMBER,
	NODE_STRING,
	NODE_KERNEL,   /* a test that only the kernel understands: CPUS{} or .function */
	NODE_VERBATIM, /* text in the kernel's syntax, which the parser never makes */
};

struct node {
	enum node_kind kind;
	struct node *first, *next; /* its first operand; the next operand of its parent */
	struct node *older;        /* the node made before this one */

	const struct field *field;
	enum filter_op op;
	const char *at;     /* where the test starts in the filter's text */
	const char *suffix; /* of the field's name: "", ".ustring" or ".function" */

	/* NODE_NUMBER: the field is read at this width and sign, and value lies in that range. */
	unsigned width;
	bool is_signed;
	uint64_t value;
	uint64_t mask; /* the bits that == and != compare */

	struct span text; /* NODE_STRING, without its quotes, and NODE_KERNEL */
};

/* format and text must outlive the tree. */
struct filter_tree {
	const struct event_format *format;
	const char *text;
	struct error *err;
	struct node *root, *newest;
	int status; /* of the first failure */
};

/* Fills tree->root from the first three members. Clear the tree whether or not it succeeds. */
int filter_tree_parse(struct filter_tree *tree);
void filter_tree_clear(struct filter_tree *tree);

/* Writes the tree in the kernel's syntax. The caller frees *ret. */
int filter_tree_write(const struct filter_tree *tree, char **ret);

/* Returns a copy of node that belongs to the tree, or NULL after recording the failure. */
struct node *filter_tree_add(struct filter_tree *tree, const struct node *node);

/* Records an error at the position `at` in tree->text, and returns NULL. */
void *filter_tree_fail(struct filter_tree *tree, const char *at, const char *format, ...)
	PRINTF(3, 4);

/*
 * Reads the value at *at, moves past it, and returns the node that compares the field with it.
 * test holds the field and the operator. Returns NULL after recording a failure.
 */
struct node *filter_parse_value(struct filter_tree *tree, const struct node *test, const char **at);
