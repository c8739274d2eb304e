/*
 *	filter = all { (|| | or) all }
 *	all    = one { (&& | and) one }
 *	one    = (! | not) one | ( filter ) | field operator value | field [not] in ( value, ... )
 */
#include "filter/filter_tree.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/suggest.h"

struct parser {
	struct filter_tree *tree;
	const char *at;
	unsigned depth;
};

const struct field filter_comm = {
	.name = (char *)"COMM", .c_type = (char *)"char[16]", .type = FIELD_STRING, .size = 16
};
const struct field filter_cpu = { .name = (char *)"CPU",
				  .c_type = (char *)"int",
				  .type = FIELD_INTEGER,
				  .is_signed = true,
				  .kernel_signed = true,
				  .size = 4,
				  .width = 4 };

const char *const filter_op_names[] = {
	[OP_EQ] = "==", [OP_NE] = "!=", [OP_LE] = "<=",  [OP_GE] = ">=",
	[OP_LT] = "<",  [OP_GT] = ">",  [OP_BITS] = "&", [OP_GLOB] = "~",
};

static const struct {
	const char *name;
	const struct field *field;
} task_fields[] = {
	{ "comm", &filter_comm }, { "COMM", &filter_comm }, { "common_comm", &filter_comm },
	{ "cpu", &filter_cpu },   { "CPU", &filter_cpu },   { "common_cpu", &filter_cpu },
};

/* U+2018, U+2019, U+201C or U+201D, which word processors put in place of quotes. */
static bool is_curly_quote(const char *at)
{
	return starts_with(at, "\xe2\x80") && at[2] && strchr("\x98\x99\x9c\x9d", at[2]);
}

void *filter_tree_fail(struct filter_tree *tree, const char *at, const char *format, ...)
{
	char cause[sizeof(struct error)];
	size_t column = 1;
	va_list arguments;

	for (const char *p = tree->text; p < at; p++)
		column += (*p & 0xc0) != 0x80; /* characters, not bytes */
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (is_curly_quote(at))
		strcpy(cause, "this is a curly quote; write a plain \" or '");
	if (!tree->status)
		tree->status = error_set(tree->err, EINVAL, "column %zu: %s", column, cause);
	return NULL;
}

struct node *filter_tree_add(struct filter_tree *tree, const struct node *node)
{
	struct node *copy = malloc(sizeof(*copy));

	if (!copy) {
		tree->status = error_no_memory(tree->err);
		return NULL;
	}
	*copy = *node;
	copy->older = tree->newest;
	return tree->newest = copy;
}

void filter_tree_clear(struct filter_tree *tree)
{
	for (struct node *node = tree->newest, *older; node; node = older) {
		older = node->older;
		free(node);
	}
	tree->root = tree->newest = NULL;
}

static struct node *wrap(struct parser *parser, enum node_kind kind, struct node *first)
{
	if (!first || (kind != NODE_NOT && !first->next))
		return first;
	return filter_tree_add(parser->tree, &(struct node){ .kind = kind, .first = first });
}

static bool skip_keyword(const char **at, const char *keyword)
{
	struct span word = span_word(skip_spaces(*at));

	if (word.length != strlen(keyword) || strncasecmp(word.at, keyword, word.length) != 0)
		return false;
	*at = word.at + word.length;
	return true;
}

/* What people often try to test, and the kernel's filters do not know. */
static const struct {
	const char *names, *hint;
} missing_fields[] = {
	{ "@(pid|tid|tgid|common_tgid)",
	  "; common_pid is the thread's id, and the key `pid` follows a whole process" },
	{ "@(?(e|a|login)uid|?(e)gid|user|ppid|exe)",
	  "; the kernel cannot filter on that, but 'context = process' adds the ids, the parent "
	  "and "
	  "the executable to each record" },
	{ "@(cmdline|argv)",
	  "; the kernel cannot filter on that, but 'context = cmdline' adds it to each record" },
	{ "@(unit|service|cgroup|container|pod)",
	  "; the keys `unit` and `cgroup` limit a subscription to a service or a container" },
};

static const struct field *find_field(struct filter_tree *tree, struct span word)
{
	char name[VALUE_NAMES_NAME_MAX + 1];
	struct suggestion near = { .wanted = name };

	snprintf(name, sizeof(name), "%.*s", SPAN_ARGS(word));
	const struct field *field = event_format_field(tree->format, name, NULL);

	for (size_t i = 0; !field && i < ARRAY_SIZE(task_fields); i++)
		if (span_is(word, task_fields[i].name))
			field = task_fields[i].field;
	if (field)
		return field;

	for (size_t i = 0; i < tree->format->field_count; i++)
		suggest_offer(&near, tree->format->fields[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(task_fields); i++)
		suggest_offer(&near, task_fields[i].name);
	const char *hint = suggest_hint(&near);

	for (size_t i = 0; i < ARRAY_SIZE(missing_fields); i++)
		if (fnmatch(missing_fields[i].names, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			hint = missing_fields[i].hint;
	return filter_tree_fail(tree, word.at, "%s has no field '%s'%s", tree->format->name, name,
				hint);
}

static bool parse_field(struct parser *parser, struct node *test)
{
	struct span word = span_word(parser->at);

	if (!word.length || isdigit((unsigned char)*word.at)) {
		filter_tree_fail(parser->tree, word.at, "expected a field's name%s",
				 *word.at ? "" : ", but the filter ends");
		return false;
	}
	test->field = find_field(parser->tree, word);
	parser->at += word.length;
	if (!test->field)
		return false;
	if (test->field->is_absent)
		return filter_tree_fail(parser->tree, word.at,
					"'%s' is always null, since this kernel has no kprobes",
					test->field->name);
	if (*parser->at == '[')
		return filter_tree_fail(
			parser->tree, word.at, "the kernel cannot test an element of '%s'%s",
			test->field->name,
			span_is(word, "args") &&
					event_format_field(parser->tree->format, "id", NULL)
				? "; syscalls:sys_enter_* have named arguments"
				: "");
	if (*parser->at != '.')
		return true;
	word = span_word(parser->at + 1);
	if (!span_is(word, "ustring") && !span_is(word, "function"))
		return filter_tree_fail(parser->tree, parser->at,
					"only .ustring and .function can follow a field's name");
	test->suffix = span_is(word, "ustring") ? ".ustring" : ".function";
	parser->at = word.at + word.length;
	return true;
}

static struct node *parse_set(struct parser *parser, const struct node *test)
{
	struct node *first = NULL, **last = &first;

	if (!skip_token(&parser->at, "("))
		return filter_tree_fail(parser->tree, parser->at, "expected '(' after 'in'");
	do {
		*last = filter_parse_value(parser->tree, test, &parser->at);
		if (!*last)
			return NULL;
		last = &(*last)->next;
	} while (skip_token(&parser->at, ","));
	if (!skip_token(&parser->at, ")"))
		return filter_tree_fail(parser->tree, parser->at, "expected ',' or ')'");
	return wrap(parser, NODE_OR, first);
}

static struct node *parse_test(struct parser *parser)
{
	struct node test = { .at = parser->at, .suffix = "" };

	if (!parse_field(parser, &test))
		return NULL;
	if (skip_keyword(&parser->at, "in"))
		return parse_set(parser, &test);

	const char *after_not = parser->at;

	if (skip_keyword(&after_not, "not") && skip_keyword(&after_not, "in")) {
		parser->at = after_not;
		return wrap(parser, NODE_NOT, parse_set(parser, &test));
	}
	if (skip_token(&parser->at, "!~")) {
		test.op = OP_GLOB;
		return wrap(parser, NODE_NOT, filter_parse_value(parser->tree, &test, &parser->at));
	}
	for (; test.op <= OP_GLOB && !starts_with(parser->at, "&&"); test.op++)
		if (skip_token(&parser->at, filter_op_names[test.op]))
			return filter_parse_value(parser->tree, &test, &parser->at);
	if (*parser->at == '=')
		return filter_tree_fail(parser->tree, parser->at,
					"write == to compare, or ~ to match a glob");
	return filter_tree_fail(parser->tree, parser->at,
				"expected one of == != < <= > >= & ~ !~ in after '%s'",
				test.field->name);
}

static void *expected_join(struct parser *parser, const char *closer)
{
	const char *at = parser->at;

	if (*at == ')')
		return filter_tree_fail(parser->tree, at, "this ')' closes nothing");
	if (*at && strchr("=<>+-*/%^", *at))
		return filter_tree_fail(parser->tree, at,
					"the kernel cannot compute: a test is one field, one "
					"operator and one value");
	return filter_tree_fail(parser->tree, at, "expected &&, || or %s", closer);
}

static struct node *parse_list(struct parser *parser, enum node_kind kind);

static struct node *parse_one(struct parser *parser)
{
	const char *start = parser->at = skip_spaces(parser->at);
	bool negated = skip_token(&parser->at, "!") || skip_keyword(&parser->at, "not");

	if (!negated && !skip_token(&parser->at, "("))
		return parse_test(parser);
	if (++parser->depth > FILTER_NESTING_MAX)
		return filter_tree_fail(parser->tree, start,
					"the nesting is deeper than the limit of %d",
					FILTER_NESTING_MAX);
	struct node *node =
		negated ? wrap(parser, NODE_NOT, parse_one(parser)) : parse_list(parser, NODE_OR);

	parser->depth--;
	if (node && !negated && !skip_token(&parser->at, ")"))
		return expected_join(parser, "')'");
	return node;
}

static struct node *parse_list(struct parser *parser, enum node_kind kind)
{
	struct node *first = NULL, **last = &first;

	do {
		*last = kind == NODE_OR ? parse_list(parser, NODE_AND) : parse_one(parser);
		if (!*last)
			return NULL;
		last = &(*last)->next;
	} while (skip_token(&parser->at, kind == NODE_OR ? "||" : "&&") ||
		 skip_keyword(&parser->at, kind == NODE_OR ? "or" : "and"));
	return wrap(parser, kind, first);
}

int filter_tree_parse(struct filter_tree *tree)
{
	struct parser parser = { .tree = tree, .at = tree->text };

	tree->root = parse_list(&parser, NODE_OR);
	if (tree->root && *parser.at)
		expected_join(&parser, "the end of the filter");
	return tree->status;
}

/* The kernel truncates a string to fit its array, so a longer string can never be equal. */
static void find_long_string(struct filter_tree *tree, const struct node *node)
{
	const struct field *field = node->field;

	if (node->kind == NODE_STRING && node->op != OP_GLOB && field->type == FIELD_STRING &&
	    field->storage == STORED_FIXED && node->text.length >= field->size)
		filter_tree_fail(tree, node->at,
				 "'%s' holds at most %u bytes and never equals this longer string; "
				 "cut it to that length",
				 field->name, field->size - 1);
	for (node = node->first; node; node = node->next)
		find_long_string(tree, node);
}

bool filter_has_warning(const struct event_format *format, const char *text, struct error *warning)
{
	CLEANUP(filter_tree_clear) struct filter_tree tree = { format, text, .err = warning };

	if (filter_tree_parse(&tree) < 0)
		return false;
	find_long_string(&tree, tree.root);
	return tree.status;
}
