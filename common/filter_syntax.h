/*
 * The grammar of filters, which the kernel's filters, `keep`, `having` and --keep share:
 *
 *	filter = all { (|| | or) all }
 *	all    = one { (&& | and) one }
 *	one    = (! | not) one | ( filter ) | name operator value | name [not] in ( value, ... )
 *
 * What a name and a value mean is up to the parser's owner.
 */
#pragma once

#include <stdarg.h>

#include "common/span.h"

#define FILTER_STRING_MAX 255
#define FILTER_NESTING_MAX 64
#define FILTER_TESTS_MAX 8192

enum filter_op {
	OP_EQ,
	OP_NE,
	OP_LE,
	OP_GE,
	OP_LT,
	OP_GT,
	OP_BITS,
	OP_GLOB,
};

extern const char *const filter_op_names[OP_GLOB + 1];

struct filter_expr {
	enum {
		EXPR_OR,
		EXPR_AND,
		EXPR_NOT,
		EXPR_TEST,
	} kind;
	struct filter_expr *first, *next; /* its first operand; the next operand of its parent */
	void *test;                       /* from take_value() */
};

/* The owner sets the first three members, and leaves the rest zero. text must outlive it. */
struct filter_parser {
	const char *text;
	/* Learns the name that begins a test. It may have dots, and `at` is past it. */
	bool (*take_name)(struct filter_parser *parser, struct span name);
	/* Reads the value at `at`, moves past it, and returns its test against the last name. */
	void *(*take_value)(struct filter_parser *parser, enum filter_op op);

	const char *at;
	unsigned depth, test_count;
	struct filter_expr *root;
	struct filter_block *blocks;
	int status; /* of the first failure: -EINVAL or -ENOMEM */
	char error[768];
};

/* Fills root. Clear the parser whether or not it succeeds. */
bool filter_parse(struct filter_parser *parser);
void filter_parser_clear(struct filter_parser *parser);

/* Returns zeroed memory that lasts until the parser is cleared, or NULL after a failure. */
void *filter_parser_alloc(struct filter_parser *parser, size_t size);

/* Records an error at the position `at` in the text, and returns NULL. */
void *filter_parser_fail(struct filter_parser *parser, const char *at, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Writes "column N: " and the cause. */
void filter_describe_error(char *out, size_t size, const char *text, const char *at,
			   const char *format, va_list arguments)
	__attribute__((format(printf, 5, 0)));

/* Takes the string, or the number, name, device or address, at *at. Returns NULL, or the fault. */
const char *filter_take_term(const char **at, struct span *ret);

static inline bool filter_is_quote(char c)
{
	return c == '"' || c == '\'';
}

/* Whether its parentheses and quotes all close, so that it can stand in parentheses itself. */
bool filter_is_whole(const char *text);

/* is_negated says that the test stands under an odd number of negations. */
typedef bool filter_test_fn(void *test, bool is_negated, const void *userdata);

bool filter_expr_run(const struct filter_expr *expr, filter_test_fn *run, const void *userdata);

/* Matches as the kernel does. A leading ! inverts the glob. */
bool filter_glob_matches(struct span glob, struct span string);
