/*
 * Turns a filter on a plan's fields into one on its arguments, which the kernel can run. Where the
 * kernel cannot give the same answer, a test is replaced with one that lets more hits through, and
 * the daemon runs the whole filter again. Under a negation, such a test has to be narrower.
 */
#include "base/cleanup.h"
#include "fetch/path.h"
#include "filter/filter_tree.h"
#include "format/bits.h"

struct pushdown {
	const struct fetch_plan *plan;
	struct filter_tree tree;
	struct strv texts; /* of its verbatim nodes */
	bool tests_paths;
	bool is_exact;
};

static void pushdown_clear(struct pushdown *work)
{
	filter_tree_clear(&work->tree);
	strv_clear(&work->texts);
}

/* Takes text. Like all that follow, it returns NULL for a test that is left to the daemon. */
static struct node *add_verbatim(struct pushdown *work, struct text *text)
{
	bool is_kept = !text->failed && strv_add(&work->texts, text->data) == 0;

	text_clear(text);
	if (!is_kept)
		return NULL;
	return filter_tree_add(
		&work->tree,
		&(struct node){ .kind = NODE_VERBATIM,
				.text = span_of(work->texts.items[work->texts.count - 1]) });
}

/* What a path must begin with tells a directory in which it lies. */
static struct node *push_path(struct pushdown *work, const struct output *output,
			      const struct node *test, bool is_negated)
{
	char directory[FILTER_STRING_MAX + 1];
	struct text text = { 0 };

	snprintf(directory, sizeof(directory), "%.*s", SPAN_ARGS(test->text));

	char *end =
		directory + (test->op == OP_GLOB ? strcspn(directory, "*?[\\") : strlen(directory));

	if (!work->tests_paths || test->op == OP_NE || *directory != '/' ||
	    (is_negated && (end[-1] != '/' || strcmp(end, "*") != 0)))
		return NULL;
	if (*end)
		end = memrchr(directory, '/', end - directory);
	else if (end == directory + 1)
		end = directory;
	*end = '\0';
	path_write_test(work->plan, &output->path, directory, is_negated, &text);
	return add_verbatim(work, &text);
}

/* Returns "test && the check has bytes", or "test || it has none". A glob of "*" tells which. */
static struct node *join_fault_check(struct pushdown *work, const struct output *output,
				     struct node *test, enum node_kind kind)
{
	struct text text = { 0 };

	text_printf(&text, kind == NODE_AND ? "%s~\"*\"" : "!(%s~\"*\")",
		    work->plan->arguments[output->fault_check].field->name);
	if (!(test->next = add_verbatim(work, &text)))
		return NULL;
	return filter_tree_add(&work->tree, &(struct node){ .kind = kind, .first = test });
}

/*
 * The kernel tests whatever bytes it finds in the place of a value that it could not read, and the
 * same goes for an empty string. It can tell such a value only if it was the last read that failed.
 */
static struct node *allow_for_null(struct pushdown *work, const struct output *output,
				   struct node *test, bool is_negated)
{
	if (is_negated)
		return output->reads > 1 ? NULL : join_fault_check(work, output, test, NODE_AND);

	bool may_match_empty =
		test->kind == NODE_STRING && (test->op == OP_NE || *test->text.at == '!' ||
					      strspn(test->text.at, "*") >= test->text.length);

	return may_match_empty ? join_fault_check(work, output, test, NODE_OR) : test;
}

static struct node *push_test(struct pushdown *work, struct node *test, bool is_negated)
{
	const struct fetch_plan *plan = work->plan;
	const struct field *field = test->field, *first = plan->format->fields + plan->first_field;

	if (field == &filter_comm || field == &filter_cpu || field < first)
		return test;
	if (test->kind == NODE_STRING && field_is_number(field) && !(field = field->string))
		return filter_tree_fail(&work->tree, test->at,
					"'%s' is only a pointer; add 'fetch = str(%s)'",
					test->field->name, test->field->name);

	const struct output *output = &plan->outputs[field - first];
	bool is_order = test->op != OP_EQ && test->op != OP_NE && test->op != OP_BITS;

	work->is_exact &= output->fault_check < 0 && !output->signed_bits &&
			  !(output->is_swapped && is_order);
	if (field->is_path)
		return push_path(work, output, test, is_negated);
	if (output->signed_bits || (output->is_swapped && is_order))
		return NULL;
	if (output->is_swapped) {
		test->value = bits_swap(test->value, field->size);
		test->mask = bits_swap(test->mask, field->size);
	}
	test->field = plan->arguments[output->argument].field;
	if (test->kind == NODE_STRING)
		test->suffix = "";
	return output->fault_check >= 0 ? allow_for_null(work, output, test, is_negated) : test;
}

static struct node *push_node(struct pushdown *work, struct node *node, bool is_negated)
{
	if (node->kind == NODE_NOT)
		return (node->first = push_node(work, node->first, !is_negated)) ? node : NULL;
	if (node->kind != NODE_AND && node->kind != NODE_OR)
		return push_test(work, node, is_negated);

	struct node *rest = node->first, **last = &node->first;
	bool is_all_needed = (node->kind == NODE_OR) != is_negated, is_complete = true;

	for (*last = NULL; rest;) {
		struct node *operand = rest;

		rest = TAKE(operand->next);
		if ((*last = push_node(work, operand, is_negated)))
			last = &(*last)->next;
		else
			is_complete = false;
	}
	return node->first && (is_complete || !is_all_needed) ? node : NULL;
}

static int compile(struct fetch_plan *plan, const char *text, bool tests_paths, char **ret,
		   struct error *err)
{
	CLEANUP(pushdown_clear)
	struct pushdown work = { plan,
				 { plan->format, text, .err = err },
				 .tests_paths = tests_paths,
				 .is_exact = true };
	int r = filter_tree_parse(&work.tree);

	if (r < 0)
		return r;
	work.tree.root = push_node(&work, work.tree.root, false);
	if ((r = work.tree.status) < 0)
		return r;
	predicate_free(TAKE(plan->predicate));
	if (!work.is_exact && (r = predicate_new(plan->format, text, &plan->predicate, err)) < 0)
		return r;
	*ret = NULL;
	return work.tree.root ? filter_tree_write(&work.tree, ret) : 0;
}

int fetch_plan_filter(struct fetch_plan *plan, const char *text, char **ret, struct error *err)
{
	int r = compile(plan, text, true, ret, err);

	/* The tests of paths are long, and the daemon can do without them. */
	if (r == 0 && (!*ret || strlen(*ret) <= FILTER_ROOMY_MAX))
		return 0;
	if (r == 0)
		free(*ret);
	return compile(plan, text, false, ret, err);
}
