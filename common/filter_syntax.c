#include "common/filter_syntax.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

struct filter_block {
	struct filter_block *older;
	max_align_t data[];
};

const char *const filter_op_names[] = {
	[OP_EQ] = "==", [OP_NE] = "!=", [OP_LE] = "<=",  [OP_GE] = ">=",
	[OP_LT] = "<",  [OP_GT] = ">",  [OP_BITS] = "&", [OP_GLOB] = "~",
};

/* U+2018, U+2019, U+201C or U+201D, which word processors put in place of quotes. */
static bool is_curly_quote(const char *at)
{
	return starts_with(at, "\xe2\x80") && at[2] && strchr("\x98\x99\x9c\x9d", at[2]);
}

void filter_describe_error(char *out, size_t size, const char *text, const char *at,
			   const char *format, va_list arguments)
{
	size_t column = 1;

	for (; text < at; text++)
		column += (*text & 0xc0) != 0x80; /* characters, not bytes */

	size_t used = snprintf(out, size, "column %zu: ", column);

	if (is_curly_quote(at))
		snprintf(out + used, size - used, "this is a curly quote; write a plain \" or '");
	else
		vsnprintf(out + used, size - used, format, arguments);
}

void *filter_parser_fail(struct filter_parser *parser, const char *at, const char *format, ...)
{
	va_list arguments;

	if (parser->status)
		return NULL;
	parser->status = -EINVAL;
	va_start(arguments, format);
	filter_describe_error(parser->error, sizeof(parser->error), parser->text, at, format,
			      arguments);
	va_end(arguments);
	return NULL;
}

void *filter_parser_alloc(struct filter_parser *parser, size_t size)
{
	struct filter_block *block = calloc(1, sizeof(*block) + size);

	if (!block) {
		parser->status = -ENOMEM;
		strcpy(parser->error, "out of memory");
		return NULL;
	}
	block->older = parser->blocks;
	parser->blocks = block;
	return block->data;
}

void filter_parser_clear(struct filter_parser *parser)
{
	for (struct filter_block *block; (block = parser->blocks); free(block))
		parser->blocks = block->older;
	parser->root = NULL;
}

/* The kernel has no escapes: a string runs to the next quote of its kind. */
const char *filter_take_term(const char **at, struct span *ret)
{
	const char *start = *at, *end = start;

	if (filter_is_quote(*start)) {
		if (!(end = strchr(start + 1, *start)))
			return "this string has no closing quote";
		*ret = span_between(start + 1, end);
		*at = end + 1;
		return ret->length > FILTER_STRING_MAX
			       ? "this string is longer than the limit of 255 bytes"
			       : NULL;
	}
	while (is_word_character(*end) || (*end && strchr(".:/", *end)))
		end++;
	*ret = span_between(start, *at = end);
	if (end > start)
		return NULL;
	return *start ? "expected a value" : "expected a value, but the filter ends";
}

bool filter_is_whole(const char *text)
{
	long depth = 0;

	for (; *text && depth >= 0; text++) {
		if (filter_is_quote(*text) && !(text = strchr(text + 1, *text)))
			return false;
		depth += (*text == '(') - (*text == ')');
	}
	return depth == 0;
}

/* A list of one operand is that operand. */
static struct filter_expr *wrap(struct filter_parser *parser, int kind, struct filter_expr *first)
{
	if (!first || (kind != EXPR_NOT && !first->next))
		return first;

	struct filter_expr *expr = filter_parser_alloc(parser, sizeof(*expr));

	if (expr)
		*expr = (struct filter_expr){ kind, .first = first };
	return expr;
}

static bool skip_keyword(const char **at, const char *keyword)
{
	struct span word = span_word(skip_spaces(*at));

	if (word.length != strlen(keyword) || strncasecmp(word.at, keyword, word.length) != 0)
		return false;
	*at = word.at + word.length;
	return true;
}

static struct filter_expr *parse_value(struct filter_parser *parser, enum filter_op op)
{
	parser->at = skip_spaces(parser->at);
	if (++parser->test_count > FILTER_TESTS_MAX)
		return filter_parser_fail(parser, parser->at, "more than the limit of %d tests",
					  FILTER_TESTS_MAX);

	void *test = parser->take_value(parser, op);
	struct filter_expr *expr = test ? filter_parser_alloc(parser, sizeof(*expr)) : NULL;

	if (expr)
		*expr = (struct filter_expr){ EXPR_TEST, .test = test };
	return expr;
}

static struct filter_expr *parse_set(struct filter_parser *parser)
{
	struct filter_expr *first = NULL, **last = &first;

	if (!skip_token(&parser->at, "("))
		return filter_parser_fail(parser, parser->at, "expected '(' after 'in'");
	do {
		if (!(*last = parse_value(parser, OP_EQ)))
			return NULL;
		last = &(*last)->next;
	} while (skip_token(&parser->at, ","));
	if (!skip_token(&parser->at, ")"))
		return filter_parser_fail(parser, parser->at, "expected ',' or ')'");
	return wrap(parser, EXPR_OR, first);
}

static struct filter_expr *parse_test(struct filter_parser *parser)
{
	struct span name = span_word(parser->at);

	if (!name.length || isdigit((unsigned char)*name.at))
		return filter_parser_fail(parser, name.at, "expected a field's name%s",
					  *name.at ? "" : ", but the filter ends");
	while (name.at[name.length] == '.' || is_word_character(name.at[name.length]))
		name.length++;
	parser->at += name.length;
	if (!parser->take_name(parser, name))
		return NULL;
	if (skip_keyword(&parser->at, "in"))
		return parse_set(parser);

	const char *after_not = parser->at;

	if (skip_keyword(&after_not, "not") && skip_keyword(&after_not, "in")) {
		parser->at = after_not;
		return wrap(parser, EXPR_NOT, parse_set(parser));
	}
	if (skip_token(&parser->at, "!~"))
		return wrap(parser, EXPR_NOT, parse_value(parser, OP_GLOB));
	for (enum filter_op op = OP_EQ; op <= OP_GLOB && !starts_with(parser->at, "&&"); op++)
		if (skip_token(&parser->at, filter_op_names[op]))
			return parse_value(parser, op);
	if (*parser->at == '=')
		return filter_parser_fail(parser, parser->at,
					  "write == to compare, or ~ to match a glob");
	return filter_parser_fail(parser, parser->at,
				  "expected one of == != < <= > >= & ~ !~ in after '%.*s'",
				  SPAN_ARGS(name));
}

static void *expected_join(struct filter_parser *parser, const char *closer)
{
	const char *at = parser->at;

	if (*at == ')')
		return filter_parser_fail(parser, at, "this ')' closes nothing");
	if (*at && strchr("=<>+-*/%^", *at))
		return filter_parser_fail(parser, at,
					  "a filter cannot compute: a test is one field, one "
					  "operator and one value");
	return filter_parser_fail(parser, at, "expected &&, || or %s", closer);
}

static struct filter_expr *parse_list(struct filter_parser *parser, int kind);

static struct filter_expr *parse_one(struct filter_parser *parser)
{
	const char *start = parser->at = skip_spaces(parser->at);
	bool negated = skip_token(&parser->at, "!") || skip_keyword(&parser->at, "not");

	if (!negated && !skip_token(&parser->at, "("))
		return parse_test(parser);
	if (++parser->depth > FILTER_NESTING_MAX)
		return filter_parser_fail(parser, start,
					  "the nesting is deeper than the limit of %d",
					  FILTER_NESTING_MAX);

	struct filter_expr *expr =
		negated ? wrap(parser, EXPR_NOT, parse_one(parser)) : parse_list(parser, EXPR_OR);

	parser->depth--;
	if (expr && !negated && !skip_token(&parser->at, ")"))
		return expected_join(parser, "')'");
	return expr;
}

static struct filter_expr *parse_list(struct filter_parser *parser, int kind)
{
	struct filter_expr *first = NULL, **last = &first;

	do {
		*last = kind == EXPR_OR ? parse_list(parser, EXPR_AND) : parse_one(parser);
		if (!*last)
			return NULL;
		last = &(*last)->next;
	} while (skip_token(&parser->at, kind == EXPR_OR ? "||" : "&&") ||
		 skip_keyword(&parser->at, kind == EXPR_OR ? "or" : "and"));
	return wrap(parser, kind, first);
}

bool filter_parse(struct filter_parser *parser)
{
	parser->at = parser->text;
	parser->root = parse_list(parser, EXPR_OR);
	if (parser->root && *parser->at)
		parser->root = expected_join(parser, "the end of the filter");
	return parser->root;
}

static bool run_expr(const struct filter_expr *expr, filter_test_fn *run, const void *userdata,
		     bool is_negated)
{
	if (expr->kind == EXPR_TEST)
		return run(expr->test, is_negated, userdata);
	if (expr->kind == EXPR_NOT)
		return !run_expr(expr->first, run, userdata, !is_negated);

	bool decisive = expr->kind == EXPR_OR;

	for (expr = expr->first; expr; expr = expr->next)
		if (run_expr(expr, run, userdata, is_negated) == decisive)
			return decisive;
	return !decisive;
}

bool filter_expr_run(const struct filter_expr *expr, filter_test_fn *run, const void *userdata)
{
	return run_expr(expr, run, userdata, false);
}
