#include "format/expr.h"

#include <stdlib.h>

#include "base/util.h"
#include "format/bits.h"
#include "format/c_type.h"
#include "format/constants.h"

/* Bounds the recursion of the parser, and of everything that walks its trees. */
#define DEPTH_MAX 128

struct parser {
	struct expr_pool *pool;
	const char *at;
	unsigned depth;
};

/* An operator must come before any that is its prefix, so that || is not read as |. */
static const struct binary_operator {
	const char *text;
	int precedence;
} binary_operators[] = {
	{ "||", 1 }, { "&&", 2 }, { "|", 3 },  { "^", 4 },  { "&", 5 },  { "==", 6 },
	{ "!=", 6 }, { "<<", 8 }, { ">>", 8 }, { "<=", 7 }, { ">=", 7 }, { "<", 7 },
	{ ">", 7 },  { "+", 9 },  { "-", 9 },  { "*", 10 }, { "/", 10 }, { "%", 10 },
};

static struct expr *parse_choice(struct parser *parser);
static struct expr *parse_unary(struct parser *parser);

static struct expr *make(struct parser *parser, enum expr_kind kind, struct span text)
{
	struct expr *expr = calloc(1, sizeof(*expr));

	if (!expr) {
		parser->pool->failed = true;
		parser->at += strlen(parser->at);
		return &parser->pool->spare;
	}
	*expr = (struct expr){ .kind = kind, .text = text, .older = parser->pool->newest };
	parser->pool->newest = expr;
	return expr;
}

static struct expr *unknown(struct parser *parser)
{
	return make(parser, EXPR_UNKNOWN, span_of(""));
}

/* Makes a node over a chain of operands. */
static struct expr *join(struct parser *parser, enum expr_kind kind, struct span text,
			 struct expr *first)
{
	struct expr *expr = make(parser, kind, text);

	if (parser->pool->failed)
		return expr;
	expr->first = first;
	for (; first; first = first->next)
		expr->height = MAX(expr->height, first->height + 1);
	return expr->height > DEPTH_MAX ? unknown(parser) : expr;
}

/* Returns the closing quote of the literal that starts at `at`, or the end of the text. */
static const char *literal_end(const char *at)
{
	for (char quote = *at++; *at && *at != quote; at++)
		if (*at == '\\' && at[1])
			at++;
	return at;
}

/* Moves to the comma or the closing bracket that ends the current item. */
static void skip_item(struct parser *parser)
{
	const char *at = parser->at;

	for (size_t depth = 0; *at && (depth || !strchr(",)]}", *at)); at += *at != '\0') {
		if (*at == '"' || *at == '\'')
			at = literal_end(at);
		else if (strchr("([{", *at))
			depth++;
		else if (strchr(")]}", *at))
			depth--;
	}
	parser->at = at;
}

/* Parses items up to a closing bracket, and moves past it. */
static struct expr *parse_items(struct parser *parser)
{
	struct expr *first = NULL, **last = &first;

	do {
		struct expr *item = parse_choice(parser);
		const char *end = parser->at = skip_spaces(parser->at);

		skip_item(parser);
		*last = parser->at == end ? item : unknown(parser);
		last = &(*last)->next;
	} while (skip_token(&parser->at, ","));
	parser->at += *parser->at != '\0';
	return first;
}

static struct expr *parse_number(struct parser *parser)
{
	struct expr *expr = make(parser, EXPR_NUMBER, span_word(parser->at));
	char *end;

	expr->number = strtoull(parser->at, &end, 0);
	parser->at = end + strspn(end, "uUlL");
	return expr;
}

/* Adjacent literals stay in one node, with the quotes between them. */
static struct expr *parse_string(struct parser *parser)
{
	const char *start = parser->at + 1, *end;

	do {
		end = literal_end(parser->at);
		parser->at = skip_spaces(end + (*end != '\0'));
	} while (*parser->at == '"');
	return make(parser, EXPR_STRING, span_between(start, end));
}

static struct span take_word(struct parser *parser)
{
	struct span word = span_word(skip_spaces(parser->at));

	parser->at = word.at + word.length;
	return word;
}

static struct expr *parse_word(struct parser *parser)
{
	struct span word = take_word(parser);

	if (skip_token(&parser->at, "("))
		return join(parser, EXPR_CALL, word, parse_items(parser));
	return make(parser, EXPR_NAME, word);
}

/*
 * Distinguishes the cast (type)x from (NAME) | x, without a list of all types. `at` points after
 * the opening parenthesis.
 */
static bool find_cast(const char *at, struct span *ret)
{
	const char *end = at;

	while (is_word_character(*end) || *end == ' ' || *end == '*')
		end++;
	*ret = span_trim(span_between(at, end));
	if (*end != ')' || !ret->length || isdigit((unsigned char)*ret->at))
		return false;

	char next = *skip_spaces(end + 1);

	return is_word_character(next) || next == '(' || next == '~' ||
	       ((next == '-' || next == '&') && c_type_of(*ret).known);
}

static struct expr *parse_parenthesis(struct parser *parser)
{
	struct span type;

	if (find_cast(parser->at, &type)) {
		parser->at = strchrnul(parser->at, ')') + 1;
		return join(parser, EXPR_CAST, type, parse_unary(parser));
	}
	struct expr *inside = parse_items(parser);

	return inside->next ? unknown(parser) : inside;
}

static struct expr *parse_primary(struct parser *parser)
{
	if (skip_token(&parser->at, "("))
		return parse_parenthesis(parser);
	if (skip_token(&parser->at, "{"))
		return join(parser, EXPR_BRACES, span_of(""), parse_items(parser));
	if (*parser->at == '"')
		return parse_string(parser);
	if (isdigit((unsigned char)*parser->at))
		return parse_number(parser);
	if (is_word_character(*parser->at))
		return parse_word(parser);
	return unknown(parser);
}

static struct expr *parse_unary(struct parser *parser)
{
	const char *at = parser->at = skip_spaces(parser->at);
	struct expr *expr;

	if (parser->depth >= DEPTH_MAX)
		return unknown(parser);
	parser->depth++;
	if (*at && strchr("-~!&", *at)) {
		parser->at++;
		expr = join(parser, EXPR_UNARY, (struct span){ at, 1 }, parse_unary(parser));
	} else {
		expr = parse_primary(parser);
		if (expr_is(expr, EXPR_NAME, "REC") && skip_token(&parser->at, "->"))
			expr = make(parser, EXPR_FIELD, take_word(parser));
	}
	parser->depth--;
	return expr;
}

static const struct binary_operator *next_operator(struct parser *parser)
{
	parser->at = skip_spaces(parser->at);
	if (!*parser->at || !strchr("|&^=!<>+-*/%", *parser->at))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++)
		if (starts_with(parser->at, binary_operators[i].text))
			return &binary_operators[i];
	return NULL;
}

static struct expr *parse_binary(struct parser *parser, int precedence)
{
	struct expr *left = parse_unary(parser);
	const struct binary_operator *op;

	while ((op = next_operator(parser)) && op->precedence >= precedence) {
		parser->at += strlen(op->text);
		left->next = parse_binary(parser, op->precedence + 1);
		left = join(parser, EXPR_BINARY, span_of(op->text), left);
	}
	return left;
}

static struct expr *parse_choice(struct parser *parser)
{
	struct expr *condition = parse_binary(parser, 1);

	if (parser->depth >= DEPTH_MAX || !skip_token(&parser->at, "?"))
		return condition;
	parser->depth++;
	struct expr *yes = parse_choice(parser);

	yes->next = skip_token(&parser->at, ":") ? parse_choice(parser) : unknown(parser);
	condition->next = yes;
	parser->depth--;
	return join(parser, EXPR_CHOICE, span_of(""), condition);
}

const struct expr *expr_parse_list(struct expr_pool *pool, const char *text)
{
	struct parser parser = { .pool = pool, .at = text };
	const struct expr *first = parse_items(&parser);

	return pool->failed ? NULL : first;
}

void expr_pool_clear(struct expr_pool *pool)
{
	for (struct expr *expr = pool->newest, *older; expr; expr = older) {
		older = expr->older;
		free(expr);
	}
	*pool = (struct expr_pool){ 0 };
}

#define PAIR(first, second) ((first) << 8 | (second))

static bool apply_binary(struct span op, uint64_t a, uint64_t b, uint64_t *ret)
{
	switch (op.length == 2 ? PAIR(op.at[0], op.at[1]) : op.at[0]) {
		/* clang-format off */
	case PAIR('|', '|'): *ret = a || b; return true;
	case PAIR('&', '&'): *ret = a && b; return true;
	case PAIR('=', '='): *ret = a == b; return true;
	case PAIR('!', '='): *ret = a != b; return true;
	case PAIR('<', '='): *ret = (int64_t)a <= (int64_t)b; return true;
	case PAIR('>', '='): *ret = (int64_t)a >= (int64_t)b; return true;
	case PAIR('<', '<'): *ret = a << b % 64; return b < 64;
	case PAIR('>', '>'): *ret = a >> b % 64; return b < 64;
	case '<': *ret = (int64_t)a < (int64_t)b; return true;
	case '>': *ret = (int64_t)a > (int64_t)b; return true;
	case '|': *ret = a | b; return true;
	case '^': *ret = a ^ b; return true;
	case '&': *ret = a & b; return true;
	case '+': *ret = a + b; return true;
	case '-': *ret = a - b; return true;
	case '*': *ret = a * b; return true;
	case '/': *ret = b ? a / b : 0; return b;
	default: *ret = b ? a % b : 0; return b;
		/* clang-format on */
	}
}

static bool apply_unary(struct span op, uint64_t a, uint64_t *ret)
{
	*ret = *op.at == '-' ? -a : *op.at == '~' ? ~a : !a;
	return *op.at != '&';
}

static uint64_t apply_cast(struct span type_name, uint64_t a)
{
	struct c_type type = c_type_of(type_name);

	return type.width ? bits_cut(a, type.width, type.is_signed) : a;
}

bool expr_evaluate(const struct expr *expr, const struct expr_binding *binding, uint64_t *ret)
{
	uint64_t a, b;

	if (expr->kind == EXPR_NUMBER) {
		*ret = expr->number;
		return true;
	}
	if (expr->kind == EXPR_NAME)
		return constants_find_enum(expr->text, ret);
	if (binding && expr_is(expr, EXPR_FIELD, binding->field)) {
		*ret = binding->value;
		return true;
	}
	if (!expr->first || !expr_evaluate(expr->first, binding, &a))
		return false;

	const struct expr *second = expr->first->next;

	switch (expr->kind) {
	case EXPR_CAST:
		*ret = apply_cast(expr->text, a);
		return true;
	case EXPR_UNARY:
		return apply_unary(expr->text, a, ret);
	case EXPR_BINARY:
		return expr_evaluate(second, binding, &b) && apply_binary(expr->text, a, b, ret);
	case EXPR_CHOICE:
		return expr_evaluate(a ? second : second->next, binding, ret);
	default:
		return false;
	}
}
