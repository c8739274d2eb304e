/*
 *	item    = ( function "(" unary ")" | unary ) [ "as" name ]
 *	unary   = ( "*" | "&" | "(" type ")" ) unary | postfix
 *	postfix = ( name | "(" unary ")" ) { "->" name | "." name | "[" number "]" }
 *
 * Values are computed on the way, so there is no tree.
 */
#include "fetch/parse.h"

#include <stdlib.h>

#include "fetch/parameters.h"

#define INDEX_MAX 65535

struct parser {
	struct compiler *compiler;
	const char *at;
	struct span last_name;
	unsigned depth;
};

static const struct {
	const char *name;
	int (*output)(struct compiler *compiler, struct value *value, struct output *output);
} functions[] = {
	{ "str", output_str },
	{ "path", output_path },
	{ "ipv4", output_ipv4 },
	{ "ipv6", output_ipv6 },
};

static int expected(struct parser *parser, const char *what)
{
	const char *at = skip_spaces(parser->at);

	if (!*at)
		return error_set(parser->compiler->err, EINVAL, "expected %s at its end", what);
	if (strchr("+-/%|^<>", *at))
		return error_set(parser->compiler->err, EINVAL,
				 "the kernel cannot compute; to read at an offset, write "
				 "((int *)arg0)[2]");
	return error_set(parser->compiler->err, EINVAL, "expected %s before '%.20s'", what, at);
}

static int expect(struct parser *parser, const char *token, const char *what)
{
	return skip_token(&parser->at, token) ? 0 : expected(parser, what);
}

static int parse_name(struct parser *parser, const char *what)
{
	struct span name = span_word(skip_spaces(parser->at));

	if (!name.length || isdigit((unsigned char)*name.at))
		return expected(parser, what);
	parser->last_name = name;
	parser->at = name.at + name.length;
	return 0;
}

static int parse_index(struct parser *parser, struct value *value)
{
	const char *start = skip_spaces(parser->at);
	char *end;
	long index = strtol(start, &end, 0);

	if (end == start || index < -INDEX_MAX || index > INDEX_MAX)
		return error_set(parser->compiler->err, EINVAL,
				 "an index is a number from -%d to %d", INDEX_MAX, INDEX_MAX);
	parser->at = end;
	return expect(parser, "]", "']'") ?: value_index(parser->compiler, value, index);
}

static int parse_suffixes(struct parser *parser, struct value *value)
{
	struct compiler *compiler = parser->compiler;
	int r = 0;

	while (r == 0) {
		bool is_arrow = skip_token(&parser->at, "->");

		if (is_arrow || skip_token(&parser->at, ".")) {
			if (is_arrow && type_is(&value->type, TYPE_STRUCT))
				return error_set(compiler->err, EINVAL,
						 "'%.*s' is not a pointer; write . in place of ->",
						 SPAN_ARGS(parser->last_name));
			if ((r = compiler_need_types(compiler, "a member")) == 0 &&
			    (r = is_arrow ? value_index(compiler, value, 0) : 0) == 0 &&
			    (r = parse_name(parser, "a member's name")) == 0)
				r = value_member(compiler, value, parser->last_name);
		} else if (skip_token(&parser->at, "[")) {
			r = parse_index(parser, value);
		} else {
			break;
		}
	}
	return r;
}

/* After "(": a cast is words and stars, then ")", and then the start of another value. */
static bool take_cast(struct parser *parser, struct span *ret)
{
	const char *start = skip_spaces(parser->at), *end = start;

	while (is_word_character(*end) || *end == '*' || *end == ' ' || *end == '\t')
		end++;
	if (!is_word_character(*start) || *end != ')')
		return false;

	const char *next = skip_spaces(end + 1);

	if ((!is_word_character(*next) && !(*next && strchr("(*&", *next))) ||
	    span_is(span_word(next), "as"))
		return false;
	*ret = span_between(start, end);
	parser->at = next;
	return true;
}

static int parse_unary(struct parser *parser, struct value *value);

static int parse_nested(struct parser *parser, struct value *value)
{
	struct compiler *compiler = parser->compiler;
	struct span cast;
	struct type type;
	int r;

	if (skip_token(&parser->at, "*"))
		return parse_unary(parser, value) ?: value_index(compiler, value, 0);
	if (skip_token(&parser->at, "&"))
		return parse_unary(parser, value) ?: value_address(compiler, value);
	if (!skip_token(&parser->at, "(")) {
		if ((r = parse_name(parser, "a parameter's name")) < 0)
			return r;
		if (*skip_spaces(parser->at) == '(')
			return error_set(compiler->err, EINVAL,
					 "the functions are str(), path(), ipv4() and ipv6(), and "
					 "each is a whole item");
		if ((r = parameters_find(compiler, parser->last_name, value)) == -ENOENT)
			return parameters_refuse(compiler, parser->last_name);
		return r ?: parse_suffixes(parser, value);
	}
	if (!take_cast(parser, &cast)) {
		r = parse_unary(parser, value) ?: expect(parser, ")", "')'");
		return r ?: parse_suffixes(parser, value);
	}
	r = value_parse_type(compiler, cast, &type) ?: parse_unary(parser, value);
	return r ?: value_cast(compiler, value, &type);
}

static int parse_unary(struct parser *parser, struct value *value)
{
	if (++parser->depth > FETCH_NESTING_MAX)
		return error_set(parser->compiler->err, EINVAL,
				 "the nesting is deeper than the limit of %d", FETCH_NESTING_MAX);

	int r = parse_nested(parser, value);

	parser->depth--;
	return r;
}

static int parse_expression(struct parser *parser, struct item *item)
{
	struct span word = span_word(parser->at);

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		const char *after = word.at + word.length;

		if (!span_is(word, functions[i].name) || !skip_token(&after, "("))
			continue;
		parser->at = after;
		item->output = functions[i].output;

		int r = parse_unary(parser, &item->value) ?: expect(parser, ")", "')'");

		if (item->output == output_path)
			parser->last_name = word;
		return r;
	}
	item->output = output_value;
	return parse_unary(parser, &item->value);
}

int parse_item(struct compiler *compiler, const char **at, struct item *item)
{
	struct parser parser = { compiler, .at = skip_spaces(*at) };
	int r;

	*item = (struct item){ .text = span_trim(
				       span_between(parser.at, strchrnul(parser.at, ','))) };
	if ((r = parse_expression(&parser, item)) < 0)
		return r;
	if (span_is(span_word(skip_spaces(parser.at)), "as")) {
		skip_token(&parser.at, "as");
		if ((r = parse_name(&parser, "a name")) < 0)
			return r;
	}
	if (!skip_token(&parser.at, ",") && *parser.at)
		return expected(&parser, "'as NAME' or a comma");
	item->name = parser.last_name;
	*at = skip_spaces(parser.at);
	if (item->name.length > FETCH_NAME_MAX)
		return error_set(compiler->err, EINVAL,
				 "the name is longer than the limit of %d characters",
				 FETCH_NAME_MAX);
	if (field_is_internal(&(struct field){ .name = (char *)item->name.at }))
		return error_set(
			compiler->err, EINVAL,
			"names that start with __ or common_ are the kernel's; add 'as NAME'");
	return 0;
}
