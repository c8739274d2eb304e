/*
 * The C expressions of a print line, after the preprocessor. Any text parses: what is not
 * understood becomes an EXPR_UNKNOWN node, and the rest of the tree stays usable.
 */
#pragma once

#include <stdint.h>

#include "common/span.h"

enum expr_kind {
	EXPR_UNKNOWN,
	EXPR_NUMBER,
	EXPR_STRING, /* text is what the quotes hold, still escaped */
	EXPR_NAME,
	EXPR_FIELD,  /* REC->text */
	EXPR_CAST,   /* text is the type */
	EXPR_UNARY,  /* text is the operator */
	EXPR_BINARY, /* the same */
	EXPR_CHOICE, /* a ? b : c */
	EXPR_CALL,   /* text is the function */
	EXPR_BRACES,
};

struct expr {
	enum expr_kind kind;
	struct span text;
	uint64_t number;
	struct expr *first, *next; /* its first operand; the next operand of its parent */
	unsigned height;
	struct expr *older; /* the node made before this one */
};

/* Owns the nodes. All zeros is the empty pool. */
struct expr_pool {
	struct expr *newest;
	struct expr spare; /* stands in for the nodes that could not be allocated */
	bool failed;
};

/* Parses a list with commas between, and returns its first item. The nodes borrow text. */
const struct expr *expr_parse_list(struct expr_pool *pool, const char *text);
void expr_pool_clear(struct expr_pool *pool);

/* The value of one field, for expr_evaluate(). */
struct expr_binding {
	const char *field;
	uint64_t value;
};

/* Returns false if the value depends on anything but constants and binding, which may be NULL. */
bool expr_evaluate(const struct expr *expr, const struct expr_binding *binding, uint64_t *ret);

static inline bool expr_is(const struct expr *expr, enum expr_kind kind, const char *text)
{
	return expr && expr->kind == kind && span_is(expr->text, text);
}
