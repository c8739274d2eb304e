#include "common/comparison.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/constant_names.h"
#include "common/units.h"

#define DEVICE_MINOR_BITS 20

#define NAMED(value, name)                                                                         \
	{                                                                                          \
		value, name                                                                        \
	}
#define LABEL(constant)                                                                            \
	{                                                                                          \
		constant, #constant                                                                \
	}

static const struct constant {
	int value;
	const char *name;
} constants[] = { ERROR_LABELS, SIGNAL_LABELS, NAMED(1, "true"), NAMED(0, "false") };

static const struct constant *find_constant(const char *name)
{
	for (size_t i = 0; i < sizeof(constants) / sizeof(constants[0]); i++)
		if (strcmp(name, constants[i].name) == 0)
			return &constants[i];
	return NULL;
}

struct in6_addr ip_address_from_ipv4(const void *bytes)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	memcpy(address.s6_addr + 12, bytes, 4);
	return address;
}

bool ip_address_parse(struct span text, struct in6_addr *ret)
{
	char copy[INET6_ADDRSTRLEN];
	struct in_addr ipv4;

	if (text.length >= sizeof(copy))
		return false;
	*(char *)mempcpy(copy, text.at, text.length) = '\0';
	if (inet_pton(AF_INET, copy, &ipv4) != 1)
		return inet_pton(AF_INET6, copy, ret) == 1;
	*ret = ip_address_from_ipv4(&ipv4);
	return true;
}

static bool read_network(const char *term, struct comparison *ret)
{
	const char *slash = strchrnul(term, '/');
	bool is_ipv6 = strchr(term, ':');
	unsigned long bits = is_ipv6 ? 128 : 32, prefix = bits;
	char *end = NULL;

	if (*slash && isdigit((unsigned char)slash[1]))
		prefix = strtoul(slash + 1, &end, 10);
	if ((*slash && (!end || *end || prefix > bits)) ||
	    !ip_address_parse(span_between(term, slash), &ret->network))
		return false;
	ret->is_ipv6 = is_ipv6;
	ret->prefix = 128 - bits + prefix;
	return true;
}

/* Reads 10, 0x1f, 0644, 8:0, 4K or 10ms. Returns -EINVAL if term is none of these. */
static int read_number(const char *term, uint64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)*term))
		return -EINVAL;
	errno = 0;
	*ret = strtoull(term, &end, 0);
	if (*end == ':' && isdigit((unsigned char)end[1]))
		*ret = *ret << DEVICE_MINOR_BITS | strtoull(end + 1, &end, 10);
	return *end ? units_parse_size_or_time(term, ret) : -errno;
}

static bool parse_term(struct filter_parser *parser, struct comparison *ret, struct span *names)
{
	bool minus = skip_token(&parser->at, "-");
	const char *start = parser->at, *fault = filter_take_term(&parser->at, &ret->text);
	char term[FILTER_STRING_MAX + 1];
	uint64_t value = 0;

	if (!fault && ret->text.length > FILTER_STRING_MAX)
		fault = "this value is longer than the limit of 255 bytes";
	if (fault)
		return filter_parser_fail(parser, start, "%s", fault);
	snprintf(term, sizeof(term), "%.*s", SPAN_ARGS(ret->text));

	const struct constant *constant = find_constant(term);
	int r = read_number(term, &value);

	ret->is_quoted = filter_is_quote(*start);
	if (!ret->is_quoted && (r == -ERANGE || (minus && value > (uint64_t)INT64_MAX + 1)))
		return filter_parser_fail(parser, start, "this number is too large");
	if (minus && r < 0 && !constant)
		return filter_parser_fail(parser, start,
					  "only a number or an error can be negative");
	if (r < 0 && !constant && !ret->is_quoted && (*parser->at == '-' || *parser->at == '*'))
		return filter_parser_fail(parser, start, "this string needs quotes");
	if (r < 0)
		value = constant ? constant->value : 0;
	if (r < 0 && !minus) {
		if (ret->name_count == COMPARISON_NAMES_MAX)
			return filter_parser_fail(parser, start, "more than the limit of %d flags",
						  COMPARISON_NAMES_MAX);
		names[ret->name_count++] = ret->text;
		ret->is_errno |= constant && *term == 'E';
	}
	ret->is_number &= r == 0 || constant;
	ret->number.bits |= minus ? -value : value;
	ret->number.negative |= minus && value;
	ret->is_network = !minus && read_network(term, ret);
	if (minus)
		ret->text = span_between(ret->at, parser->at);
	return true;
}

bool comparison_parse(struct filter_parser *parser, enum filter_op op, struct comparison *ret)
{
	struct span names[COMPARISON_NAMES_MAX];
	size_t count = 0;

	*ret = (struct comparison){ op, parser->at, .is_number = true };

	bool parenthesis = skip_token(&parser->at, "(");

	do {
		if (!parse_term(parser, ret, names))
			return false;
		count++;
	} while (!starts_with(skip_spaces(parser->at), "||") && skip_token(&parser->at, "|"));
	if (parenthesis && !skip_token(&parser->at, ")"))
		return filter_parser_fail(parser, parser->at, "expected '|' or ')'");
	if (count > 1) {
		ret->text = span_trim(span_between(ret->at, parser->at));
		ret->is_quoted = ret->is_network = false;
	}
	ret->is_null = !ret->is_quoted && span_is(ret->text, "null");
	if (ret->is_null && op != OP_EQ && op != OP_NE)
		return filter_parser_fail(parser, ret->at, "null takes == or !=");
	if (!(ret->names = filter_parser_alloc(parser, ret->name_count * sizeof(*names))))
		return false;
	memcpy(ret->names, names, ret->name_count * sizeof(*names));
	return true;
}

bool comparison_suits_number(struct filter_parser *parser, const struct comparison *comparison,
			     struct span name)
{
	if (comparison->op == OP_GLOB)
		return filter_parser_fail(parser, name.at,
					  "'%.*s' is not a string, so ~ cannot match it",
					  SPAN_ARGS(name));
	return comparison->is_number || comparison->is_null ||
	       filter_parser_fail(parser, comparison->at, "expected a number for '%.*s'",
				  SPAN_ARGS(name));
}

bool comparison_suits_text(struct filter_parser *parser, const struct comparison *comparison,
			   struct span name)
{
	enum filter_op op = comparison->op;
	bool is_word = span_word(comparison->at).length == comparison->text.length;

	if (op != OP_EQ && op != OP_NE && op != OP_GLOB)
		return filter_parser_fail(parser, name.at,
					  "'%.*s' is a string: it takes ==, !=, ~, !~ and in",
					  SPAN_ARGS(name));
	return comparison->is_quoted || (is_word && op != OP_GLOB) ||
	       filter_parser_fail(parser, comparison->at,
				  "'%.*s' is a string: it takes a value in quotes",
				  SPAN_ARGS(name));
}

bool comparison_suits_address(struct filter_parser *parser, const struct comparison *comparison,
			      struct span name)
{
	return (comparison->is_network && (comparison->op == OP_EQ || comparison->op == OP_NE)) ||
	       filter_parser_fail(parser, comparison->at,
				  "'%.*s' takes ==, != or in, with an address such as 2001:db8::1, "
				  "2001:db8::/32 or 192.0.2.0/24",
				  SPAN_ARGS(name));
}

bool comparison_matches_number(const struct comparison *comparison, struct filter_number number)
{
	struct filter_number wanted = comparison->number;
	bool equal = number.bits == wanted.bits && number.negative == wanted.negative;
	bool less =
		number.negative == wanted.negative ? number.bits < wanted.bits : number.negative;

	switch (comparison->op) {
	case OP_EQ:
	case OP_NE:
		/* As in the kernel's filters, -1 finds an unsigned value with all bits set. */
		return equal ||
		       (wanted.negative && !number.negative &&
			(number.bits == wanted.bits || ((int64_t)wanted.bits >= INT32_MIN &&
							number.bits == (uint32_t)wanted.bits)));
	case OP_LT:
		return less;
	case OP_LE:
		return less || equal;
	case OP_GT:
		return !less && !equal;
	case OP_GE:
		return !less;
	case OP_BITS:
		return number.bits & wanted.bits;
	default:
		return false;
	}
}

bool comparison_matches_text(const struct comparison *comparison, struct span text)
{
	if (comparison->op == OP_GLOB)
		return filter_glob_matches(comparison->text, text);
	return (comparison->op == OP_EQ || comparison->op == OP_NE) &&
	       text.length == comparison->text.length &&
	       memcmp(text.at, comparison->text.at, text.length) == 0;
}

bool comparison_matches_address(const struct comparison *comparison, const struct in6_addr *address)
{
	const uint8_t *network = comparison->network.s6_addr, *bytes = address->s6_addr;
	unsigned whole = comparison->prefix / 8, rest = comparison->prefix % 8;

	return memcmp(network, bytes, whole) == 0 &&
	       (!rest || (network[whole] ^ bytes[whole]) >> (8 - rest) == 0);
}
