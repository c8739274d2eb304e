/*
 * Writes a checked filter in the kernel's syntax. The kernel compares a system call's argument as a
 * whole unsigned register. For an int, the upper half of that register holds zeros, copies of the
 * sign bit, or whatever the caller left there, and the system call ignores it. So a test of such an
 * argument is written bit by bit, and a caller cannot evade it by setting the upper bits. If that
 * exceeds the kernel's limit on length, a short form is written, which handles only zero and sign
 * extension.
 */
#include "filter/filter.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "filter/filter_tree.h"
#include "format/bits.h"

struct writer {
	struct text text;
	bool is_short;
};

/* Writes syntax, in which the short form has no spaces. */
static void put(struct writer *writer, const char *syntax)
{
	for (; *syntax; syntax++)
		if (*syntax != ' ' || !writer->is_short)
			text_append(&writer->text, syntax, 1);
}

static void put_operator(struct writer *writer, const struct node *node, enum filter_op op)
{
	text_printf(&writer->text, writer->is_short ? "%s%s%s" : "%s%s %s ", node->field->name,
		    node->suffix, filter_op_names[op]);
}

/* Writes one test of the whole field, with the number as the kernel wants it for that field. */
static void put_test(struct writer *writer, const struct node *node, enum filter_op op,
		     uint64_t bits)
{
	const struct field *field = node->field;
	uint64_t value = bits_cut(bits, field->size, field->kernel_signed);

	put_operator(writer, node, op);
	if (field->kernel_signed && (int64_t)value < 0)
		text_printf(&writer->text, "%" PRId64, (int64_t)value);
	else if (value > INT32_MAX || (op == OP_BITS && value > 9))
		text_printf(&writer->text, "%#" PRIx64, value);
	else
		text_printf(&writer->text, "%" PRIu64, value);
}

/* Writes (field & mask) == value: no other bit of mask is set, and each bit of value is. */
static void put_bitwise_equal(struct writer *writer, const struct node *node)
{
	uint64_t clear = node->mask & ~node->value, set = node->mask & node->value;

	if (clear || !set) {
		put(writer, "!(");
		put_test(writer, node, OP_BITS, clear);
		put(writer, set ? ") && " : ")");
	}
	for (; set; set &= set - 1) {
		put_test(writer, node, OP_BITS, set & -set);
		put(writer, set & (set - 1) ? " && " : "");
	}
}

/* Zero and sign extension are tested first, so that the kernel seldom has to test each bit. */
static void put_register_equal(struct writer *writer, const struct node *node)
{
	put_test(writer, node, OP_EQ, node->value & node->mask);
	if (node->value & ~node->mask) {
		put(writer, " || ");
		put_test(writer, node, OP_EQ, node->value);
	}
	if (writer->is_short)
		return;
	put(writer, " || (");
	put_test(writer, node, OP_GT, node->mask);
	put(writer, " && ");
	put_bitwise_equal(writer, node);
	put(writer, ")");
}

static void put_equality(struct writer *writer, const struct node *node)
{
	bool masked = node->mask != bits_mask(node->width);
	bool one_form = writer->is_short && !(node->value & ~node->mask);

	if (!masked && (node->width == node->field->size || one_form)) {
		put_test(writer, node, node->op, node->value);
		return;
	}
	put(writer, node->op == OP_NE ? "!(" : "(");
	if (masked)
		put_bitwise_equal(writer, node);
	else
		put_register_equal(writer, node);
	put(writer, ")");
}

/*
 * Writes (field & mask) >= bound, for a bound that is not 0. Either a bit above bound's top bit is
 * set, or that top bit is set and the lower bits reach the rest of bound.
 */
static void put_bitwise_at_least(struct writer *writer, const struct node *node, uint64_t mask,
				 uint64_t bound)
{
	uint64_t top = UINT64_C(1) << (63 - __builtin_clzll(bound)), below = top - 1;
	uint64_t above = mask & ~below & ~top;

	if (bound == top) {
		put_test(writer, node, OP_BITS, above | top);
		return;
	}
	if (above) {
		put(writer, "(");
		put_test(writer, node, OP_BITS, above);
		put(writer, " || ");
	}
	put_test(writer, node, OP_BITS, top);
	put(writer, " && ");
	put_bitwise_at_least(writer, node, below, bound & below);
	put(writer, above ? ")" : "");
}

static void put_unsigned_at_least(struct writer *writer, const struct node *node, uint64_t bound)
{
	uint64_t mask = bits_mask(node->width);

	if (!bound || node->width == node->field->size ||
	    (writer->is_short && bound <= bits_sign(node->width))) {
		put_test(writer, node, OP_GE, bound);
	} else if (!writer->is_short) {
		put_bitwise_at_least(writer, node, mask, bound);
	} else {
		put(writer, "(");
		put_test(writer, node, OP_GE, bound);
		put(writer, " && ");
		put_test(writer, node, OP_LE, mask);
		put(writer, " || ");
		put_test(writer, node, OP_GE, bound | ~mask);
		put(writer, ")");
	}
}

/* Writes <, <=, > and >= as "field >= bound" or as its negation. */
static void put_register_order(struct writer *writer, const struct node *node)
{
	uint64_t mask = bits_mask(node->width), sign = bits_sign(node->width), bound = node->value;
	bool opposite = node->op == OP_LT || node->op == OP_LE;

	if (node->op == OP_GT || node->op == OP_LE) {
		bool is_greatest = bound == (node->is_signed ? sign - 1 : mask);

		bound = !is_greatest ? bound + 1 : node->is_signed ? -sign : 0;
		opposite ^= is_greatest;
	}
	if (node->is_signed && !bound) {
		put(writer, opposite ? "" : "!(");
		put_test(writer, node, OP_BITS, sign);
		put(writer, opposite ? "" : ")");
		return;
	}
	put(writer, opposite ? "!(" : "(");
	if (node->is_signed) {
		put(writer, "!(");
		put_test(writer, node, OP_BITS, sign);
		put(writer, (int64_t)bound < 0 ? ") || " : ") && ");
	}
	put_unsigned_at_least(writer, node, bound & mask);
	put(writer, ")");
}

static void put_number(struct writer *writer, const struct node *node)
{
	if (node->op == OP_EQ || node->op == OP_NE)
		put_equality(writer, node);
	else if (node->op == OP_BITS)
		put_test(writer, node, OP_BITS, node->value & bits_mask(node->width));
	else if (node->width == node->field->size && node->is_signed == node->field->kernel_signed)
		put_test(writer, node, node->op, node->value);
	else
		put_register_order(writer, node);
}

/*
 * Two of the kernel's shortcuts for globs are wrong. It takes one that starts with a digit for a
 * plain string. In an array of fixed size it looks for "*end" at the end of the array, not of the
 * string. [1] and ** mean the same as 1 and *, and lead to its full matcher.
 */
static struct span put_glob_start(struct writer *writer, const struct node *node)
{
	const char *at = node->text.at, *end = at + node->text.length;
	bool fixed = node->field->storage == STORED_FIXED && !field_is_number(node->field);

	if (*at == '!')
		text_append(&writer->text, at++, 1);
	if (node->text.length + 2 > FILTER_STRING_MAX)
		return span_between(at, end);
	if (isdigit((unsigned char)*at))
		text_printf(&writer->text, "[%c]", *at++);
	else if (fixed && at[0] == '*' && (at[1] != '*' || at + 2 == end))
		text_puts(&writer->text, "*");
	return span_between(at, end);
}

static void put_string(struct writer *writer, const struct node *node)
{
	const char *quote = memchr(node->text.at, '"', node->text.length) ? "'" : "\"";

	put_operator(writer, node, node->op);
	text_puts(&writer->text, quote);
	struct span rest = node->op == OP_GLOB ? put_glob_start(writer, node) : node->text;

	text_printf(&writer->text, "%.*s%s", SPAN_ARGS(rest), quote);
}

static void put_node(struct writer *writer, const struct node *node);

static void put_list(struct writer *writer, const struct node *list)
{
	for (const struct node *node = list->first; node; node = node->next) {
		bool enclose =
			(node->kind == NODE_OR && list->kind == NODE_AND) ||
			(node->kind == NODE_AND && list->kind == NODE_OR && !writer->is_short);

		put(writer, enclose ? "(" : "");
		put_node(writer, node);
		put(writer, enclose ? ")" : "");
		if (node->next)
			put(writer, list->kind == NODE_OR ? " || " : " && ");
	}
}

static void put_node(struct writer *writer, const struct node *node)
{
	switch (node->kind) {
	case NODE_OR:
	case NODE_AND:
		put_list(writer, node);
		break;
	case NODE_NOT:
		put(writer, "!(");
		put_node(writer, node->first);
		put(writer, ")");
		break;
	case NODE_NUMBER:
		put_number(writer, node);
		break;
	case NODE_STRING:
		put_string(writer, node);
		break;
	case NODE_VERBATIM:
		text_append(&writer->text, node->text.at, node->text.length);
		break;
	case NODE_KERNEL:
		put_operator(writer, node, node->op);
		/* The kernel reads a function's name up to a space, even past a parenthesis. */
		text_printf(&writer->text, "%.*s%s", SPAN_ARGS(node->text),
			    *node->suffix ? " " : "");
		break;
	}
}

int filter_tree_write(const struct filter_tree *tree, char **ret)
{
	struct error *err = tree->err;
	struct writer writer = { 0 };
	int r = 0;

	put_node(&writer, tree->root);
	if (writer.text.length > FILTER_ROOMY_MAX) {
		text_reset(&writer.text);
		writer.is_short = true;
		put_node(&writer, tree->root);
	}
	if (writer.text.failed)
		r = error_no_memory(err);
	else if (writer.text.length > FILTER_KERNEL_MAX)
		r = error_set(
			err, EINVAL,
			"column 1: the filter compiles to %zu bytes, and the kernel's limit is %d",
			writer.text.length, FILTER_KERNEL_MAX);
	else
		*ret = TAKE(writer.text.data);
	text_clear(&writer.text);
	return r;
}

int filter_compile(const struct event_format *format, const char *text, char **ret,
		   struct error *err)
{
	CLEANUP(filter_tree_clear) struct filter_tree tree = { format, text, .err = err };

	return filter_tree_parse(&tree) ?: filter_tree_write(&tree, ret);
}
