/* Gives the names in a filter their meaning, as fields of one event. */
#include "filter/filter_tree.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/suggest.h"

struct parser {
	struct filter_parser syntax;
	struct filter_tree *tree;
	struct node test; /* with the field of the last name */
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

static const struct {
	const char *name;
	const struct field *field;
} task_fields[] = {
	{ "comm", &filter_comm }, { "COMM", &filter_comm }, { "common_comm", &filter_comm },
	{ "cpu", &filter_cpu },   { "CPU", &filter_cpu },   { "common_cpu", &filter_cpu },
};

const struct field *filter_task_field(struct span name)
{
	for (size_t i = 0; i < ARRAY_SIZE(task_fields); i++)
		if (span_is(name, task_fields[i].name))
			return task_fields[i].field;
	return NULL;
}

void *filter_tree_fail(struct filter_tree *tree, const char *at, const char *format, ...)
{
	char message[sizeof(struct error)];
	va_list arguments;

	va_start(arguments, format);
	filter_describe_error(message, sizeof(message), tree->text, at, format, arguments);
	va_end(arguments);
	if (!tree->status)
		tree->status = error_set(tree->err, EINVAL, "%s", message);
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

/* What people often try to test, and the kernel's filters do not know. */
static const struct {
	const char *names, *hint;
} missing_fields[] = {
	{ "@(pid|tid|tgid|common_tgid)",
	  "; common_pid is the thread's id, and the key `pid` follows a whole process" },
	{ "@(?(e|a|login?(_))uid|?(e)gid|?(login_)user|session|ppid|parent_comm|exe|cwd|cmdline|"
	  "argv|ancestors|process|subject)",
	  "; the kernel cannot filter on that, but `keep` tests it in the daemon, as in "
	  "'keep = process.uid != 0'" },
	{ "@(unit|service|cgroup|container?(_name)|image|pod?(_name)|namespace)",
	  "; the keys `unit` and `cgroup` limit a subscription to a service or a container, and "
	  "`keep` tests their names, as in 'keep = cgroup.unit ~ \"web*\"'" },
};

static const struct field *find_field(struct filter_tree *tree, struct span word)
{
	char name[VALUE_NAMES_NAME_MAX + 1];
	struct suggestion near = { .wanted = name };

	snprintf(name, sizeof(name), "%.*s", SPAN_ARGS(word));
	const struct field *field =
		event_format_field(tree->format, name, NULL) ?: filter_task_field(word);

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

static bool take_name(struct filter_parser *syntax, struct span name)
{
	struct parser *parser = CONTAINER_OF(syntax, struct parser, syntax);
	struct span word = span_word(name.at);
	struct span suffix = span_between(word.at + word.length, name.at + name.length);
	struct node *test = &parser->test;

	*test = (struct node){ .field = find_field(parser->tree, word),
			       .at = name.at,
			       .suffix = "" };
	if (!test->field)
		return false;
	if (test->field->is_absent)
		return filter_tree_fail(parser->tree, word.at,
					"'%s' is always null, since this kernel has no kprobes",
					test->field->name);
	if (*suffix.at == '[')
		return filter_tree_fail(
			parser->tree, word.at, "the kernel cannot test an element of '%s'%s",
			test->field->name,
			span_is(word, "args") &&
					event_format_field(parser->tree->format, "id", NULL)
				? "; syscalls:sys_enter_* have named arguments"
				: "");
	if (!suffix.length)
		return true;
	if (!span_is(suffix, ".ustring") && !span_is(suffix, ".function"))
		return filter_tree_fail(parser->tree, suffix.at,
					"only .ustring and .function can follow a field's name");
	test->suffix = span_is(suffix, ".ustring") ? ".ustring" : ".function";
	return true;
}

static void *take_value(struct filter_parser *syntax, enum filter_op op)
{
	struct parser *parser = CONTAINER_OF(syntax, struct parser, syntax);

	parser->test.op = op;
	return filter_parse_value(parser->tree, &parser->test, &syntax->at);
}

static struct node *make_node(struct filter_tree *tree, const struct filter_expr *expr)
{
	static const enum node_kind kinds[] = {
		[EXPR_OR] = NODE_OR, [EXPR_AND] = NODE_AND, [EXPR_NOT] = NODE_NOT
	};
	struct node *first = NULL, **last = &first;

	if (expr->kind == EXPR_TEST)
		return expr->test;
	for (const struct filter_expr *operand = expr->first; operand; operand = operand->next) {
		if (!(*last = make_node(tree, operand)))
			return NULL;
		last = &(*last)->next;
	}
	return filter_tree_add(tree, &(struct node){ .kind = kinds[expr->kind], .first = first });
}

int filter_tree_parse(struct filter_tree *tree)
{
	struct parser parser = { { tree->text, take_name, .take_value = take_value },
				 .tree = tree };

	if (filter_parse(&parser.syntax))
		tree->root = make_node(tree, parser.syntax.root);
	else if (!tree->status)
		tree->status =
			error_set(tree->err, parser.syntax.status, "%s", parser.syntax.error);
	filter_parser_clear(&parser.syntax);
	return tree->status;
}

/* The kernel truncates a string to fit its array, so a longer string can never be equal. */
static void find_long_string(struct filter_tree *tree, const struct node *node)
{
	const struct field *field = node->field;

	if (field && node->kind == NODE_STRING && node->op != OP_GLOB &&
	    field->type == FIELD_STRING && field->storage == STORED_FIXED &&
	    node->text.length >= field->size)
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
