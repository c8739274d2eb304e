/*
 * Rust's two ways to mangle a name. The only C library that knows them is libiberty, which is LGPL
 * and cannot be linked dynamically. "Symbol Mangling" in the rustc book has the grammar of v0.
 */
#include <ctype.h>

#include "ctl/symbols/symbol_name.h"

#define DEPTH_MAX 128
/* A reference back to an earlier part can repeat it without end. */
#define STEPS_MAX 65536
#define LEGACY_HASH_LENGTH 17

struct parser {
	const char *start, *at;
	unsigned depth, steps;
	bool failed, is_silent;
	size_t length;
	char name[SYMBOL_NAME_MAX];
};

struct word {
	const char *text;
	size_t length;
};

static void put_word(struct parser *parser, struct word word)
{
	if (parser->is_silent || parser->failed)
		return;
	if ((parser->failed = word.length > sizeof(parser->name) - parser->length))
		return;
	memcpy(parser->name + parser->length, word.text, word.length);
	parser->length += word.length;
}

static void put(struct parser *parser, const char *text)
{
	put_word(parser, (struct word){ text, strlen(text) });
}

static bool eat(struct parser *parser, char tag)
{
	bool is_next = !parser->failed && *parser->at == tag;

	parser->at += is_next;
	return is_next;
}

static char next(struct parser *parser)
{
	parser->failed |= !*parser->at;
	return parser->failed ? '\0' : *parser->at++;
}

/* A decimal length, and that many bytes. In v0 an underscore may come between them. */
static struct word take_word(struct parser *parser, bool is_v0)
{
	size_t length = 0;

	parser->failed |= !isdigit((unsigned char)*parser->at);
	if (!eat(parser, '0'))
		while (isdigit((unsigned char)*parser->at) && length <= SYMBOL_NAME_MAX)
			length = 10 * length + (*parser->at++ - '0');
	if (is_v0)
		eat(parser, '_');
	if ((parser->failed |= strnlen(parser->at, length) < length))
		return (struct word){ "", 0 };
	parser->at += length;
	return (struct word){ parser->at - length, length };
}

static char *finish(const struct parser *parser)
{
	return parser->failed || !parser->length ? NULL
						 : must(strndup(parser->name, parser->length));
}

/* Puts the character of an escape such as $LT$ or $u20$, and returns the escape's length or 0. */
static size_t put_escape(struct parser *parser, const char *text)
{
	static const char *const escapes[] = { "@$SP$", "*$BP$", "&$RF$", "<$LT$",
					       ">$GT$", "($LP$", ")$RP$", ",$C$" };
	unsigned code;
	int length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		if (strncmp(text, escapes[i] + 1, strlen(escapes[i] + 1)) == 0) {
			put_word(parser, (struct word){ escapes[i], 1 });
			return strlen(escapes[i] + 1);
		}
	}
	if (text[0] != '$' || sscanf(text, "$u%2x$%n", &code, &length) != 1 || !length ||
	    code > '~' || code < ' ')
		return 0;
	put_word(parser, (struct word){ &(char){ (char)code }, 1 });
	return length;
}

static void put_legacy_word(struct parser *parser, struct word word)
{
	for (size_t at = strncmp(word.text, "_$", 2) == 0, used; at < word.length; at += used) {
		if ((used = put_escape(parser, word.text + at)))
			continue;
		used = strncmp(word.text + at, "..", 2) == 0 ? 2 : 1;
		put_word(parser, (struct word){ used == 2 ? "::" : word.text + at, used });
	}
}

/* "_ZN", words of which the last is a hash, and "E". */
char *rust_name_legacy(const char *symbol)
{
	if (strncmp(symbol, "_ZN", 3) != 0)
		return NULL;

	struct parser parser = { .at = symbol + 3 };

	while (!parser.failed) {
		struct word word = take_word(&parser, false);

		if (word.length == LEGACY_HASH_LENGTH && word.text[0] == 'h' && *parser.at == 'E' &&
		    strspn(word.text + 1, "0123456789abcdef") == LEGACY_HASH_LENGTH - 1)
			break;
		put(&parser, parser.length ? "::" : "");
		put_legacy_word(&parser, word);
	}
	return finish(&parser);
}

static uint64_t take_base62(struct parser *parser)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	uint64_t value = 0;

	if (eat(parser, '_'))
		return 0;
	while (!parser->failed && !eat(parser, '_')) {
		const char *digit = strchr(digits, next(parser));

		parser->failed |= !digit;
		value = 62 * value + (digit ? digit - digits : 0);
	}
	return value + 1;
}

/* A number that follows its tag, or 0 if the tag is absent. */
static uint64_t take_tagged(struct parser *parser, char tag)
{
	return eat(parser, tag) ? take_base62(parser) + 1 : 0;
}

/* A name with letters outside ASCII stays in Punycode. */
static struct word take_identifier(struct parser *parser)
{
	eat(parser, 'u');
	return take_word(parser, true);
}

typedef void part_fn(struct parser *parser);

static part_fn parse_value_path, parse_type_path, parse_type, parse_constant;

/* Parses one part, here or where a back reference points. */
static void take(struct parser *parser, part_fn *parse)
{
	const char *here = parser->at;

	if ((parser->failed |= parser->depth == DEPTH_MAX || ++parser->steps > STEPS_MAX))
		return;
	parser->depth++;
	if (eat(parser, 'B')) {
		uint64_t offset = take_base62(parser);
		const char *after = parser->at;

		parser->failed |= offset >= (uint64_t)(here - parser->start);
		parser->at = parser->failed ? after : parser->start + offset;
		take(parser, parse);
		parser->at = after;
	} else {
		parse(parser);
	}
	parser->depth--;
}

static void take_between(struct parser *parser, const char *before, part_fn *parse,
			 const char *after)
{
	put(parser, before);
	take(parser, parse);
	put(parser, after);
}

/* Parts up to an "E". Returns their number. */
static size_t take_list(struct parser *parser, part_fn *parse, const char *separator)
{
	size_t count = 0;

	while (!parser->failed && !eat(parser, 'E'))
		take_between(parser, count++ ? separator : "", parse, "");
	return count;
}

static void parse_argument(struct parser *parser)
{
	if (take_tagged(parser, 'L'))
		put(parser, "'_");
	else
		take(parser, eat(parser, 'K') ? parse_constant : parse_type);
}

static void parse_nested(struct parser *parser, part_fn *parent)
{
	char space = next(parser), text[32];

	take(parser, parent);

	uint64_t index = take_tagged(parser, 's');
	struct word name = take_identifier(parser);

	if (!isupper((unsigned char)space)) {
		put(parser, name.length ? "::" : "");
		put_word(parser, name);
		return;
	}
	put(parser, "::{");
	put(parser, space == 'C' ? "closure" : space == 'S' ? "shim" : (char[]){ space, '\0' });
	put(parser, name.length ? ":" : "");
	put_word(parser, name);
	snprintf(text, sizeof(text), "#%" PRIu64 "}", index);
	put(parser, text);
}

static void parse_path(struct parser *parser, part_fn *same_kind)
{
	bool was_silent = parser->is_silent;
	char tag = next(parser);

	if (tag == 'C') {
		take_tagged(parser, 's');
		put_word(parser, take_identifier(parser));
	} else if (tag == 'N') {
		parse_nested(parser, same_kind);
	} else if (tag == 'I') {
		take_between(parser, "", same_kind, same_kind == parse_value_path ? "::<" : "<");
		take_list(parser, parse_argument, ", ");
		put(parser, ">");
	} else if (tag == 'M' || tag == 'X' || tag == 'Y') {
		/* The place of an `impl` is no part of its name. */
		if (tag != 'Y') {
			take_tagged(parser, 's');
			parser->is_silent = true;
			take(parser, parse_type_path);
			parser->is_silent = was_silent;
		}
		take_between(parser, "<", parse_type, tag == 'M' ? ">" : " as ");
		if (tag != 'M')
			take_between(parser, "", parse_type_path, ">");
	} else {
		parser->failed = true;
	}
}

static void parse_value_path(struct parser *parser)
{
	parse_path(parser, parse_value_path);
}

static void parse_type_path(struct parser *parser)
{
	parse_path(parser, parse_type_path);
}

/* Integers, bools and chars, which are all that stable Rust allows. */
static void parse_constant(struct parser *parser)
{
	char type = next(parser), text[32], *end;

	if (type == 'p') {
		put(parser, "_");
		return;
	}
	put(parser, eat(parser, 'n') ? "-" : "");

	uint64_t value = strtoull(parser->at, &end, 16);

	parser->at = end;
	parser->failed |= !eat(parser, '_');
	snprintf(text, sizeof(text), "%" PRIu64, value);
	put(parser, type != 'b' ? text : value ? "true" : "false");
}

static void parse_function_type(struct parser *parser)
{
	take_tagged(parser, 'G');
	put(parser, eat(parser, 'U') ? "unsafe " : "");
	if (eat(parser, 'K')) {
		put(parser, "extern \"");
		put_word(parser,
			 eat(parser, 'C') ? (struct word){ "C", 1 } : take_identifier(parser));
		put(parser, "\" ");
	}
	put(parser, "fn(");
	take_list(parser, parse_type, ", ");
	put(parser, ")");
	if (!eat(parser, 'u'))
		take_between(parser, " -> ", parse_type, "");
}

/* Associated types join the trait's own arguments. */
static void parse_trait(struct parser *parser)
{
	take(parser, parse_type_path);
	while (eat(parser, 'p')) {
		bool has_arguments = !parser->is_silent && parser->length &&
				     parser->name[parser->length - 1] == '>';

		parser->length -= has_arguments;
		put(parser, has_arguments ? ", " : "<");
		put_word(parser, take_identifier(parser));
		take_between(parser, " = ", parse_type, ">");
	}
}

static void parse_type(struct parser *parser)
{
	static const char *const basic[26] = { "i8",  "bool", "char",  "f64",   "str", "f32",
					       NULL,  "u8",   "isize", "usize", NULL,  "i32",
					       "u32", "i128", "u128",  "_",     NULL,  NULL,
					       "i16", "u16",  "()",    "...",   NULL,  "i64",
					       "u64", "!" };
	char tag = *parser->at;

	if (tag >= 'a' && tag <= 'z' && basic[tag - 'a']) {
		put(parser, basic[*parser->at++ - 'a']);
	} else if (eat(parser, 'R') || eat(parser, 'Q')) {
		take_tagged(parser, 'L');
		take_between(parser, tag == 'R' ? "&" : "&mut ", parse_type, "");
	} else if (eat(parser, 'P') || eat(parser, 'O')) {
		take_between(parser, tag == 'P' ? "*const " : "*mut ", parse_type, "");
	} else if (eat(parser, 'S')) {
		take_between(parser, "[", parse_type, "]");
	} else if (eat(parser, 'A')) {
		take_between(parser, "[", parse_type, "; ");
		take_between(parser, "", parse_constant, "]");
	} else if (eat(parser, 'T')) {
		put(parser, "(");
		put(parser, take_list(parser, parse_type, ", ") == 1 ? ",)" : ")");
	} else if (eat(parser, 'F')) {
		parse_function_type(parser);
	} else if (eat(parser, 'D')) {
		put(parser, "dyn ");
		take_tagged(parser, 'G');
		for (size_t i = 0; !parser->failed && !eat(parser, 'E'); i++) {
			put(parser, i ? " + " : "");
			parse_trait(parser);
		}
		take_tagged(parser, 'L');
	} else {
		parse_type_path(parser);
	}
}

/* "_R" and a path. What follows, such as the crate that made this instance, is left out. */
char *rust_name_v0(const char *symbol)
{
	if (strncmp(symbol, "_R", 2) != 0)
		return NULL;

	struct parser parser = { symbol + 2, .at = symbol + 2 };

	take(&parser, parse_value_path);
	return finish(&parser);
}
