/*
 * The right-hand side of a test. The kernel's own syntax keeps its meaning; what the kernel would
 * refuse, or would accept and then misread, is refused here with the reason.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "common/comparison.h"
#include "common/units.h"
#include "filter/filter_tree.h"
#include "format/bits.h"
#include "format/constants.h"

#define LITERAL_VALUES_MAX 8
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

/*
 * A value in a filter. A name can stand for several numbers: an errno of either sign, or a label
 * that is repeated.
 */
struct literal {
	struct filter_number values[LITERAL_VALUES_MAX];
	size_t count;
	uint64_t mask;
	bool named;
	bool is_ipv4;
};

static bool is_equality(enum filter_op op)
{
	return op == OP_EQ || op == OP_NE;
}

static bool take_term(struct filter_tree *tree, const char **at, struct span *ret)
{
	const char *start = *at, *fault = filter_take_term(at, ret);

	return !fault || filter_tree_fail(tree, start, "%s", fault);
}

static void add_value(struct literal *literal, uint64_t bits, bool is_signed)
{
	if (literal->count < LITERAL_VALUES_MAX)
		literal->values[literal->count++] =
			(struct filter_number){ bits, is_signed && (int64_t)bits < 0 };
}

/* Returns -EINVAL if term is not a number. */
static int read_number(const struct field *field, const char *term, bool minus,
		       struct literal *literal)
{
	char *end;

	if (!isdigit((unsigned char)*term))
		return -EINVAL;
	errno = 0;
	uint64_t value = strtoull(term, &end, 0);

	if (*end == ':' && isdigit((unsigned char)end[1]) && field->names.kind == NAMES_DEVICE) {
		uint64_t minor = strtoull(end + 1, &end, 10);

		if (minor >> DEVICE_MINOR_BITS || value > UINT32_MAX)
			return -ERANGE;
		value = value << DEVICE_MINOR_BITS | minor;
	}
	if (*end && (errno = -units_parse_size_or_time(term, &value)))
		return -errno;
	if (errno || (minus && value > bits_sign(8)))
		return -ERANGE;
	add_value(literal, minus ? -value : value, minus);
	return 0;
}

/* Takes 192.0.2.7 or 192.0.2.0/24, as the number that its four bytes make in memory. */
static bool read_ipv4(char *term, struct literal *literal)
{
	char *slash = strchr(term, '/'), *end;
	unsigned long prefix = 32;
	struct in_addr address;

	if (slash) {
		prefix = strtoul(slash + 1, &end, 10);
		if (*end || end == slash + 1 || prefix > 32)
			return false;
		*slash = '\0';
	}
	if (inet_pton(AF_INET, term, &address) != 1)
		return false;
	literal->is_ipv4 = true;
	literal->mask = htonl((uint32_t)(UINT64_MAX << (32 - prefix)));
	add_value(literal, address.s_addr & literal->mask, false);
	return true;
}

static bool has_own_names(const struct field *field)
{
	return field->names.count && field->names.kind != NAMES_ERRNO &&
	       field->names.kind != NAMES_CONSTANT;
}

/*
 * Looks the name up in the field's own value names. If the field has none, the names of signals and
 * errors are accepted.
 */
static bool read_name(const struct node *test, const char *name, bool minus,
		      struct literal *literal)
{
	const struct field *field = test->field;
	const struct value_names *names = &field->names;
	uint64_t value;

	literal->named = true;
	for (size_t i = 0; has_own_names(field) && !minus && i < names->count; i++) {
		if (strcmp(names->labels[i].name, name) == 0) {
			add_value(literal, names->labels[i].value, field->is_signed);
			literal->mask = names->mask;
		}
	}
	if (literal->count || (has_own_names(field) && !minus))
		return literal->count;

	if (constants_find(&constants_errno, span_of(name), &value)) {
		bool is_errno = names->kind == NAMES_ERRNO;

		add_value(literal, minus || is_errno ? -value : value, true);
		if (!minus && names->either_sign)
			add_value(literal, value, true);
	} else if (constants_find(&constants_signal, span_of(name), &value)) {
		add_value(literal, minus ? -value : value, true);
	} else if (!minus && (strcmp(name, "true") == 0 || strcmp(name, "false") == 0)) {
		add_value(literal, *name == 't', false);
	}
	return literal->count;
}

static void offer_labels(struct suggestion *near, const struct value_names *names)
{
	for (size_t i = 0; i < names->count; i++)
		suggest_offer(near, names->labels[i].name);
}

static bool unknown_name(struct filter_tree *tree, const struct field *field, const char *at,
			 const char *name)
{
	struct suggestion near = { .wanted = name };

	if (!filter_is_quote(*at) && event_format_field(tree->format, name, NULL))
		return filter_tree_fail(tree, at,
					"the kernel cannot compare '%s' with the field '%s'",
					field->name, name);
	if (field->names.kind == NAMES_SYMBOL)
		return filter_tree_fail(
			tree, at, "'%s' is an address; to test for a function, write %s.function",
			field->name, field->name);
	if (has_own_names(field))
		offer_labels(&near, &field->names);
	if (!has_own_names(field) || at[-1] == '-')
		offer_labels(&near, &constants_errno);
	if (!field->names.count)
		offer_labels(&near, &constants_signal);
	return filter_tree_fail(tree, at, "'%s' is neither a number nor a name that '%s' takes%s",
				value_names_is_plain(name, strlen(name)) ? name : "...",
				field->name,
				near.best[0]           ? suggest_hint(&near)
				: has_own_names(field) ? "; `describe` lists its names"
						       : "");
}

static bool parse_term(struct filter_tree *tree, const struct node *test, const char **at,
		       struct literal *literal)
{
	bool minus = skip_token(at, "-");
	const char *start = *at;
	char term[FILTER_STRING_MAX + 1];
	struct span span;

	*literal = (struct literal){ .mask = UINT64_MAX };
	if (!take_term(tree, at, &span))
		return false;
	snprintf(term, sizeof(term), "%.*s", SPAN_ARGS(span));

	int r = span.length < sizeof(term) ? read_number(test->field, term, minus, literal)
					   : -ERANGE;
	if (r == -ERANGE)
		return filter_tree_fail(tree, start, "this number is too large");
	if (r == 0)
		return true;
	if (test->field->type != FIELD_ADDRESS)
		return read_name(test, term, minus, literal) ||
		       unknown_name(tree, test->field, start, term);
	if (minus || !is_equality(test->op) || !read_ipv4(term, literal))
		return filter_tree_fail(tree, start,
					"'%s' takes ==, != or in, with an address such as "
					"192.0.2.7 or 192.0.2.0/24%s",
					test->field->name,
					strchr(term, ':') ? "; `keep` tests IPv6 addresses" : "");
	return true;
}

static bool fits(struct filter_number number, unsigned width, bool is_signed)
{
	uint64_t cut = bits_cut(number.bits, width, is_signed);

	return cut == number.bits && number.negative == (is_signed && (int64_t)cut < 0);
}

/* Chooses the width and the sign at which the field is compared with number. */
static void choose_width_and_sign(struct node *node, struct filter_number number)
{
	const struct field *field = node->field;
	bool tests_sign = !number.bits && (node->op == OP_LT || node->op == OP_GE);

	node->width = field_is_number(field) ? field->width : field->size;
	node->is_signed = field_is_number(field) ? field->is_signed : field->kernel_signed;
	if (!field->is_argument)
		return;
	if (number.negative || tests_sign) {
		/* Callers pass -1 whatever the type, and mmap() declares its int fd as a long. */
		node->is_signed = true;
		if (strcmp(field->name, "fd") == 0)
			node->width = MIN(node->width, 4);
	} else if (!fits(number, node->width, node->is_signed)) {
		/* As in the kernel's own syntax, it is compared with the whole register. */
		node->width = field->size;
		node->is_signed = false;
	}
}

/*
 * The kernel silently truncates a number to the field's size, so 65616 would match port 80. Returns
 * false if the number is out of range for the test.
 */
static bool set_value(struct node *node, struct filter_number number)
{
	uint64_t all = bits_mask(node->width), max = node->is_signed ? all / 2 : all;

	node->value = bits_cut(number.bits, node->width, node->is_signed);
	if (fits(number, node->width, node->is_signed))
		return true;
	if (node->op == OP_BITS)
		return node->value;
	if (is_equality(node->op))
		return fits(number, node->width, false);
	if (number.negative && !node->is_signed)
		return false;

	bool below = node->op == OP_LT || node->op == OP_LE;

	node->value = number.negative ? ~max : max;
	node->op = number.negative ? (below ? OP_LT : OP_GE) : (below ? OP_LE : OP_GT);
	return true;
}

static struct node *compare_with(struct filter_tree *tree, const struct node *test, const char *at,
				 const struct literal *literal, struct filter_number number)
{
	struct node node = *test;

	node.kind = NODE_NUMBER;
	choose_width_and_sign(&node, number);
	node.mask = literal->mask & bits_mask(node.width);
	if (!set_value(&node, number))
		return filter_tree_fail(tree, at, "this value is out of range for '%s' (%s)",
					node.field->name, node.field->c_type);
	if (node.op == OP_BITS && literal->named && !node.value)
		return filter_tree_fail(tree, at, "this name stands for 0, so & never finds it");
	return filter_tree_add(tree, &node);
}

static struct node *add_list(struct filter_tree *tree, enum node_kind kind, struct node *first)
{
	return first && first->next
		       ? filter_tree_add(tree, &(struct node){ .kind = kind, .first = first })
		       : first;
}

static bool is_multi_bit_flag(const struct node *test, const struct literal *term)
{
	return test->op == OP_BITS && test->field->names.kind == NAMES_FLAGS && term->named &&
	       __builtin_popcountll(term->values[0].bits) > 1;
}

/*
 * Parses a term, or flags joined by |, with or without parentheses. A flag of several bits is set
 * only if all of them are: O_TMPFILE includes O_DIRECTORY. So after &, each such flag becomes a
 * test of its own at *last, and only the other terms are merged into literal.
 */
static bool parse_literal(struct filter_tree *tree, const struct node *test, const char **at,
			  struct literal *literal, struct node ***last)
{
	bool parenthesis = skip_token(at, "(");
	struct literal term;

	do {
		const char *start = *at;

		if (!parse_term(tree, test, at, &term))
			return false;
		if (is_multi_bit_flag(test, &term)) {
			struct node all_bits = *test;

			all_bits.op = OP_EQ;
			term.mask = term.values[0].bits;
			if (!(**last = compare_with(tree, &all_bits, start, &term, term.values[0])))
				return false;
			*last = &(**last)->next;
		} else if (!literal->count) {
			*literal = term;
		} else {
			literal->count = 1;
			literal->values[0].bits |= term.values[0].bits;
			literal->values[0].negative |= term.values[0].negative;
			literal->mask |= term.mask;
		}
	} while (!starts_with(skip_spaces(*at), "||") && skip_token(at, "|"));
	if (parenthesis && !skip_token(at, ")"))
		return filter_tree_fail(tree, *at, "expected '|' or ')'");
	return true;
}

const struct field *filter_ipv6_twin(const struct event_format *format, const struct field *field)
{
	char name[VALUE_NAMES_NAME_MAX + sizeof("_v6")];

	snprintf(name, sizeof(name), "%s_v6", field->name);
	return field->type == FIELD_ADDRESS ? event_format_field(format, name, NULL) : NULL;
}

/* Returns the test `field == value` at the position of test. */
static struct node *add_equality(struct filter_tree *tree, const struct node *test,
				 const struct field *field, uint64_t value)
{
	const struct node node = { .field = field, .op = OP_EQ, .at = test->at, .suffix = "" };

	return compare_with(tree, &node, test->at, &(struct literal){ .mask = UINT64_MAX },
			    (struct filter_number){ value, false });
}

/*
 * Returns a test for a socket that speaks IPv6: its family is AF_INET6, and each of its IPv4
 * addresses is a placeholder. The family is not enough, since such a socket also serves IPv4 peers.
 */
static struct node *add_ipv6_test(struct filter_tree *tree, const struct node *test)
{
	const struct event_format *format = tree->format;
	struct node *first = NULL;

	for (size_t i = 0; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		struct node *part;

		if (strcmp(field->name, "family") == 0 && field->type == FIELD_INTEGER) {
			part = add_equality(tree, test, field, AF_INET6);
		} else if (field->size == 4 && filter_ipv6_twin(format, field)) {
			part = add_equality(tree, test, field, inet_addr(IPV6_PLACEHOLDER));
			if (part)
				part->next = add_equality(tree, test, field, INADDR_ANY);
			part = add_list(tree, NODE_OR, part);
		} else {
			continue;
		}
		if (tree->status)
			return NULL;
		part->next = first;
		first = part;
	}
	return add_list(tree, NODE_AND, first);
}

/* An IPv6 socket is in no IPv4 network, not even in one that contains its placeholders. */
static struct node *exclude_ipv6(struct filter_tree *tree, struct node *comparison)
{
	uint64_t network = comparison->value & comparison->mask;

	if (network != INADDR_ANY && network != (inet_addr(IPV6_PLACEHOLDER) & comparison->mask))
		return comparison;

	struct node *ipv6 = add_ipv6_test(tree, comparison);

	if (ipv6 && comparison->op == OP_EQ)
		ipv6 = filter_tree_add(tree, &(struct node){ .kind = NODE_NOT, .first = ipv6 });
	comparison->next = ipv6;
	return ipv6 ? add_list(tree, comparison->op == OP_EQ ? NODE_AND : NODE_OR, comparison)
		    : NULL;
}

static struct node *parse_number(struct filter_tree *tree, const struct node *test, const char **at)
{
	struct node *first = NULL, **last = &first;
	struct literal literal = { 0 };
	const char *start = *at;

	if (test->op == OP_GLOB)
		return filter_tree_fail(tree, test->at,
					"'%s' is not a string, so ~ cannot match it",
					test->field->name);
	if (test->op == OP_BITS && test->field == &filter_cpu)
		return filter_tree_fail(tree, test->at,
					"the kernel never finds bits in CPU; write CPU in (0, 1)");
	if (!parse_literal(tree, test, at, &literal, &last))
		return NULL;
	for (size_t i = 0; i < literal.count && (i == 0 || is_equality(test->op)); i++) {
		*last = compare_with(tree, test, start, &literal, literal.values[i]);
		if (!*last)
			return NULL;
		last = &(*last)->next;
	}
	if (first && literal.is_ipv4 && filter_ipv6_twin(tree->format, test->field))
		return exclude_ipv6(tree, first);
	return add_list(tree, test->op == OP_NE ? NODE_AND : NODE_OR, first);
}

static struct node *parse_string(struct filter_tree *tree, const struct node *test, const char **at)
{
	struct node node = *test;

	if (!is_equality(test->op) && test->op != OP_GLOB)
		return filter_tree_fail(tree, test->at,
					"'%s' is a string: it takes ==, !=, ~, !~ and in",
					test->field->name);
	if (!filter_is_quote(**at))
		return filter_tree_fail(tree, *at, "'%s' is a string: it takes a value in quotes",
					test->field->name);
	if (!take_term(tree, at, &node.text))
		return NULL;
	node.kind = NODE_STRING;
	/* Without the suffix, most kernels read the pointer as their own and never match. */
	if (test->field->is_argument)
		node.suffix = ".ustring";
	return filter_tree_add(tree, &node);
}

static struct node *parse_kernel_test(struct filter_tree *tree, const struct node *test,
				      const char **at)
{
	const char *start = *at;
	struct node node = *test;

	if (strcmp(test->suffix, ".function") == 0) {
		if (!take_term(tree, at, &node.text))
			return NULL;
		if (!is_equality(test->op) || !node.text.length ||
		    strspn(node.text.at, SYMBOL_CHARACTERS) < node.text.length)
			return filter_tree_fail(tree, start,
						".function takes == or != and a function's name");
	} else {
		*at += strlen("CPUS{") + strspn(start + strlen("CPUS{"), "0123456789,-:/ Nal");
		if (!skip_token(at, "}") || (!is_equality(test->op) && test->op != OP_BITS))
			return filter_tree_fail(tree, start,
						"a list of CPUs follows ==, != or &, and looks "
						"like CPUS{0-3,8}");
		node.text = span_between(start, *at);
	}
	node.kind = NODE_KERNEL;
	return filter_tree_add(tree, &node);
}

/*
 * The kernel looks for "char" in the name of the type, so an array of unsigned char is a string
 * too.
 */
static bool is_kernel_string(const struct field *field)
{
	return field_points_to_string(field) ||
	       (!field_is_number(field) && strstr(field->c_type, "char"));
}

struct node *filter_parse_value(struct filter_tree *tree, const struct node *test, const char **at)
{
	const struct field *field = test->field;

	*at = skip_spaces(*at);
	if (is_kernel_string(field) && strcmp(test->suffix, ".function") != 0)
		return parse_string(tree, test, at);
	if (strcmp(test->suffix, ".ustring") == 0)
		return filter_tree_fail(tree, test->at, "'%s' (%s) does not point to a string",
					field->name, field->c_type);
	if (*test->suffix || starts_with(*at, "CPUS{"))
		return parse_kernel_test(tree, test, at);
	if (field->storage == STORED_FIXED && bits_is_width(field->size))
		return parse_number(tree, test, at);
	return filter_tree_fail(
		tree, test->at, "the kernel cannot test '%s', which is %s (%s)%s", field->name,
		field->type == FIELD_ADDRESS ? "an address other than plain IPv4" : "an array",
		field->c_type, field_is_ip_address(field) ? "; `keep` tests it in the daemon" : "");
}
