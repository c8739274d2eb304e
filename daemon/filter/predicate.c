/* Runs a checked filter over a record, with the results that the kernel would give. */
#include "base/cleanup.h"
#include "filter/filter_tree.h"
#include "format/bits.h"

struct predicate {
	struct filter_tree tree;
	char text[];
};

struct input {
	const void *raw;
	size_t size;
	const struct predicate_task *task;
};

static void refuse_kernel_tests(struct filter_tree *tree, const struct node *node)
{
	if (node->kind == NODE_KERNEL)
		filter_tree_fail(tree, node->at,
				 "only the kernel can run CPUS{} and .function, and this test "
				 "runs in the daemon");
	if (node->kind == NODE_STRING && field_is_number(node->field) && !node->field->string)
		filter_tree_fail(tree, node->at,
				 "only the kernel can follow the pointer '%s', and this test runs "
				 "in the daemon; test it in filter, or add 'fetch = str(%s)'",
				 node->field->name, node->field->name);
	for (node = node->first; node; node = node->next)
		refuse_kernel_tests(tree, node);
}

/* Ends the making of a predicate whose tree has been parsed. */
static int finish(struct predicate *predicate, struct predicate **ret)
{
	struct filter_tree *tree = &predicate->tree;

	if (tree->status == 0)
		refuse_kernel_tests(tree, tree->root);
	tree->err = NULL;

	int r = tree->status;
	if (r < 0)
		predicate_free(predicate);
	else
		*ret = predicate;
	return r;
}

int predicate_new(const struct event_format *format, const char *text, struct predicate **ret,
		  struct error *err)
{
	struct predicate *predicate = malloc(sizeof(*predicate) + strlen(text) + 1);

	if (!predicate)
		return error_no_memory(err);
	predicate->tree = (struct filter_tree){ format, strcpy(predicate->text, text), .err = err };
	filter_tree_parse(&predicate->tree);
	return finish(predicate, ret);
}

int predicate_new_test(const struct predicate_site *site, const char **value,
		       struct predicate **ret, struct error *err)
{
	struct predicate *predicate = malloc(sizeof(*predicate));
	struct node test = { .field = site->field, .op = site->op, .at = site->name, .suffix = "" };

	if (!predicate)
		return error_no_memory(err);
	predicate->tree = (struct filter_tree){ site->format, site->text, .err = err };
	predicate->tree.root = filter_parse_value(&predicate->tree, &test, value);
	return finish(predicate, ret);
}

struct predicate *predicate_new_for_comm(const char *text)
{
	static const struct event_format without_fields = { .name = (char *)"" };
	struct predicate *predicate = NULL;

	if (predicate_new(&without_fields, text, &predicate, NULL) < 0 || !predicate)
		return NULL;
	for (const struct node *node = predicate->tree.newest; node; node = node->older) {
		if (node->field == &filter_cpu) {
			predicate_free(predicate);
			return NULL;
		}
	}
	return predicate;
}

void predicate_free(struct predicate *predicate)
{
	if (predicate)
		filter_tree_clear(&predicate->tree);
	free(predicate);
}

/*
 * Only the end of a cut path is known. Unless that decides, the answer is the one that lets the hit
 * through: true, or false under a negation.
 */
static bool test_cut_path(const struct node *node, struct span path, bool is_negated)
{
	const char *start = node->text.at, *end = start + node->text.length, *tail = end;
	bool is_glob = node->op == OP_GLOB;
	bool is_inverted = node->op == OP_NE || (is_glob && *start == '!');

	start += is_glob && is_inverted;
	while (tail > start && !(is_glob && strchr("*?]\\", tail[-1])))
		tail--;

	size_t known = path.length - strlen(PATH_ELLIPSIS), wanted = end - tail;
	size_t length = MIN(known, wanted);

	if (memcmp(path.at + path.length - length, end - length, length) != 0 ||
	    (tail == start && wanted < known))
		return is_inverted;
	if (is_glob && *start == '*' &&
	    filter_glob_matches(span_between(start, end),
				(struct span){ path.at + strlen(PATH_ELLIPSIS), known }))
		return !is_inverted;
	return !is_negated;
}

static bool test_string(const struct node *node, const struct input *input, bool is_negated)
{
	const struct field *field = node->field->string ?: node->field;
	struct span wanted = node->text;
	const void *data = input->task->comm;
	size_t size = filter_comm.size;

	if (field_is_null(field, input->raw, input->size) ||
	    (field == &filter_comm
		     ? !data
		     : !field_read_bytes(field, input->raw, input->size, &data, &size)))
		return false;
	struct span string = { data, strnlen(data, size) };

	if (field->is_path && field_is_cut(field, input->raw, input->size))
		return test_cut_path(node, string, is_negated);
	if (node->op != OP_GLOB)
		return (string.length == wanted.length &&
			!memcmp(data, wanted.at, wanted.length)) == (node->op == OP_EQ);
	return filter_glob_matches(wanted, string);
}

static bool test_number(const struct node *node, const struct input *input)
{
	const struct field *field = node->field;
	uint64_t value = input->task->cpu, wanted = node->value;

	if (field != &filter_cpu) {
		if (field->offset + field->size > input->size ||
		    field_is_null(field, input->raw, input->size))
			return false;
		value = bits_load((const char *)input->raw + field->offset, field->size);
	}
	value = bits_cut(value, node->width, node->is_signed);
	bool less = node->is_signed ? (int64_t)value < (int64_t)wanted : value < wanted;

	switch (node->op) {
	case OP_EQ:
		return !((value ^ wanted) & node->mask);
	case OP_NE:
		return (value ^ wanted) & node->mask;
	case OP_LT:
		return less;
	case OP_LE:
		return less || value == wanted;
	case OP_GT:
		return !less && value != wanted;
	case OP_GE:
		return !less;
	default:
		return value & wanted;
	}
}

static bool test_node(const struct node *node, const struct input *input, bool is_negated)
{
	if (node->kind == NODE_NUMBER)
		return test_number(node, input);
	if (node->kind == NODE_STRING)
		return test_string(node, input, is_negated);
	if (node->kind == NODE_NOT)
		return !test_node(node->first, input, !is_negated);

	bool decisive = node->kind == NODE_OR;

	for (node = node->first; node; node = node->next)
		if (test_node(node, input, is_negated) == decisive)
			return decisive;
	return !decisive;
}

bool predicate_test(const struct predicate *predicate, const void *raw, size_t size,
		    const struct predicate_task *task)
{
	return predicate_test_part(predicate, raw, size, task, false);
}

bool predicate_test_part(const struct predicate *predicate, const void *raw, size_t size,
			 const struct predicate_task *task, bool is_negated)
{
	return test_node(predicate->tree.root, &(struct input){ raw, size, task }, is_negated);
}
