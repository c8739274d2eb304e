#include "ctl/view/process_tree.h"

#include <langinfo.h>

#include "ctl/base/terminal.h"
#include "ctl/view/format.h"

#define EXEC_EVENT "sched:sched_process_exec"
#define EXIT_EVENT "sched:sched_process_exit"
/* A deeper process gets its depth as a number, and no more indentation. */
#define INDENT_MAX 40
#define NODE_OVERHEAD_BYTES 256

struct program {
	struct program *next;
	uint64_t time_ns;
	char *command; /* escaped, like all text here */
};

struct node {
	uint64_t pid, order;
	uint64_t start_ns; /* of its fork if that is known, or else of its first mention */
	char *name;        /* It stands in if there is no program. */
	struct program *programs, *last_program;
	char *status;      /* or NULL, if it was not seen to end */
	double runtime_ns; /* or -1 */
	bool has_event, has_children;
	struct node *parent, *first_child, *next_sibling;
};

struct process_tree {
	json_object *indexes; /* into nodes, by host and id */
	struct node **nodes;
	size_t count, capacity, bytes;
};

struct process_tree *process_tree_new(void)
{
	return NEW(struct process_tree, .indexes = must(json_object_new_object()));
}

void process_tree_free(struct process_tree *tree)
{
	for (size_t i = 0; i < tree->count; i++) {
		struct node *node = tree->nodes[i];

		for (struct program *program; (program = node->programs); free(program)) {
			node->programs = program->next;
			free(program->command);
		}
		free(node->name);
		free(node->status);
		free(node);
	}
	json_object_put(tree->indexes);
	free(tree->nodes);
	free(tree);
}

size_t process_tree_bytes(const struct process_tree *tree)
{
	return tree->bytes;
}

/* Without an id, a pid stands for one process until that has ended. */
static struct node *find_node(struct process_tree *tree, const char *host, const char *id,
			      uint64_t pid, uint64_t time_ns, bool may_have_ended)
{
	CLEANUP(freep) char *key = xasprintf("%s %s %" PRIu64, host, id, pid);
	json_object *index = value_member(tree->indexes, key);
	struct node *node = index ? tree->nodes[json_object_get_uint64(index)] : NULL;

	if (node && (id[0] || may_have_ended || !node->status))
		return node;
	if (tree->count == tree->capacity) {
		tree->capacity = 2 * tree->capacity + 64;
		tree->nodes = must(reallocarray(tree->nodes, tree->capacity, sizeof(void *)));
	}
	node = NEW(struct node, pid, tree->count, time_ns, .runtime_ns = -1);
	value_set_uint64(tree->indexes, key, tree->count);
	tree->bytes += NODE_OVERHEAD_BYTES + strlen(key);
	return tree->nodes[tree->count++] = node;
}

/* A file may name a process as its own ancestor. */
static void set_parent(struct node *node, struct node *parent)
{
	for (const struct node *at = parent; at; at = node->has_children ? at->parent : NULL)
		if (at == node)
			return;
	node->parent = parent;
	parent->has_children = true;
}

static bool is_cut(json_object *event)
{
	json_object *cut = value_at(event, "truncated");

	return cut && strstr(value_json(cut), "\".process.cmdline\"");
}

static char *command_of(json_object *event)
{
	json_object *words = value_at(event, "process.cmdline");
	const char *file = value_string(event, "fields.filename");
	char *command;
	FILE *out = memstream_open(&command);

	for (size_t i = 0; i < value_length(words); i++) {
		const char *word = json_object_get_string(value_item(words, i)) ?: "";

		fputs(i ? " " : "", out);
		terminal_write_word(out, word, strlen(word));
	}
	if (!value_length(words))
		terminal_puts(out, file[0] ? file : value_string(event, "comm"));
	if (!value_length(words) || is_cut(event))
		fputs(" ...", out);
	fclose(out);
	return command;
}

static char *status_of(json_object *process)
{
	CLEANUP(freep) char *signal = terminal_escape(value_string(process, "exit.signal"));
	bool is_oom = json_object_get_boolean(value_at(process, "oom_killed"));

	if (value_at(process, "exit.code"))
		return xasprintf("exit %" PRIu64, value_uint64(process, "exit.code"));
	return xasprintf("%s%s", signal[0] ? signal : "ended",
			 json_object_get_boolean(value_at(process, "exit.core")) ? " core"
			 : is_oom                                                ? " oom"
										 : "");
}

static void add_exec(struct process_tree *tree, struct node *node, json_object *event,
		     uint64_t time_ns)
{
	/* Two subscriptions may have reported one exec, a moment apart. */
	struct program *last = node->last_program;
	char *command = command_of(event);

	if (last && time_ns - last->time_ns < 100 * NS_PER_US && !strcmp(last->command, command)) {
		free(command);
		return;
	}
	node->last_program = NEW(struct program, NULL, time_ns, command);
	*(last ? &last->next : &node->programs) = node->last_program;
	tree->bytes += sizeof(*last) + strlen(command);
}

static void add_exit(struct process_tree *tree, struct node *node, json_object *event,
		     uint64_t time_ns)
{
	json_object *process = value_at(event, "process");
	uint64_t runtime_ns = value_uint64(process, "runtime_ns");

	free(node->status);
	node->status = status_of(process);
	if (value_at(process, "runtime_ns") && runtime_ns <= time_ns) {
		node->runtime_ns = (double)runtime_ns;
		node->start_ns = time_ns - runtime_ns;
	}
	if (!node->programs) {
		free(node->name);
		node->name = terminal_escape(value_string(event, "comm"));
		tree->bytes += strlen(node->name);
	}
}

/* A stream without ids does not tell the last thread either, so the first has to do. */
static bool ends_process(json_object *event)
{
	json_object *process = value_at(event, "process");

	return value_at(process, "id") ? value_at(process, "runtime_ns") != NULL
				       : value_uint64(event, "pid") == value_uint64(event, "tid");
}

static bool is_called(json_object *event, const char *name)
{
	return strcmp(value_string(event, "event"), name) == 0 && !value_at(event, "end");
}

bool process_tree_add(struct process_tree *tree, json_object *event, const char *host)
{
	json_object *process = value_at(event, "process");
	bool is_exec = is_called(event, EXEC_EVENT);
	uint64_t time_ns = 0;

	if (!is_exec && !is_called(event, EXIT_EVENT))
		return false;
	if (!is_exec && !ends_process(event))
		return true;
	clock_parse_rfc3339(value_string(event, "time"), &time_ns);

	struct node *parent = value_at(process, "ppid")
				      ? find_node(tree, host, value_string(process, "parent_id"),
						  value_uint64(process, "ppid"), time_ns, true)
				      : NULL;
	struct node *node = find_node(tree, host, value_string(process, "id"),
				      value_uint64(event, "pid"), time_ns, false);

	if (parent && !parent->name)
		parent->name = terminal_escape(value_string(process, "parent_comm"));
	if (parent && !node->parent)
		set_parent(node, parent);
	node->has_event = true;
	(is_exec ? add_exec : add_exit)(tree, node, event, time_ns);
	return true;
}

static int compare_starts(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

struct printer {
	FILE *out;
	const char *branch, *last_branch, *trunk;
	int time_width;
	size_t depth;
	bool has_more[INDENT_MAX + 1]; /* By depth: a later sibling follows. */
};

static void print_indent(const struct printer *printer, const struct node *node, bool is_first)
{
	for (size_t level = 1; level < MIN(printer->depth, INDENT_MAX); level++)
		fputs(printer->has_more[level] ? printer->trunk : "   ", printer->out);
	if (printer->depth && is_first)
		fputs(node->next_sibling ? printer->branch : printer->last_branch, printer->out);
	else if (printer->depth)
		fputs(node->next_sibling ? printer->trunk : "   ", printer->out);
	if (printer->depth > INDENT_MAX)
		fprintf(printer->out, "[%zu] ", printer->depth);
}

static void print_node(const struct printer *printer, const struct node *node)
{
	FILE *out = printer->out;

	fprintf(out, "%-*s %7" PRIu64 " %7s  %-12s ", printer->time_width,
		node->has_event ? format_time(node->start_ns).text : "", node->pid,
		node->runtime_ns < 0 ? "" : format_duration(node->runtime_ns).text,
		node->status
			?: node->has_event ? "no exit"
					   : "");
	print_indent(printer, node, true);
	if (!node->programs)
		fprintf(out, "(%s)\n", node->name && node->name[0] ? node->name : "?");
	for (const struct program *program = node->programs; program; program = program->next) {
		if (program != node->programs) {
			fprintf(out, "%-*s %7s %7s  %-12s ", printer->time_width,
				format_time(program->time_ns).text, "", "", "");
			print_indent(printer, node, false);
			fputs("exec ", out);
		}
		fprintf(out, "%s\n", program->command);
	}
}

/* A chain can be too deep for recursion. */
static void print_subtree(struct printer *printer, const struct node *root)
{
	for (const struct node *node = root;;) {
		printer->has_more[MIN(printer->depth, INDENT_MAX)] = node->next_sibling;
		print_node(printer, node);
		if (node->first_child) {
			node = node->first_child;
			printer->depth++;
			continue;
		}
		for (; node != root && !node->next_sibling; printer->depth--)
			node = node->parent;
		if (node == root)
			return;
		node = node->next_sibling;
	}
}

void process_tree_print(FILE *out, struct process_tree *tree)
{
	bool is_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	struct printer printer = { out, is_unicode ? "├─ " : "|- ", is_unicode ? "└─ " : "`- ",
				   .trunk = is_unicode ? "│  " : "|  " };

	if (!tree->count)
		return;
	qsort(tree->nodes, tree->count, sizeof(void *), compare_starts);
	for (size_t i = tree->count; i-- > 0;) {
		struct node *node = tree->nodes[i];

		if (node->parent) {
			node->next_sibling = node->parent->first_child;
			node->parent->first_child = node;
		}
	}
	printer.time_width = (int)strlen(format_time(tree->nodes[0]->start_ns).text);
	fprintf(out, "%-*s %7s %7s  %-12s COMMAND\n", printer.time_width, "START", "PID", "TIME",
		"STATUS");
	for (size_t i = 0; i < tree->count; i++) {
		const struct node *root = tree->nodes[i];

		if (root->parent)
			continue;
		/* A parent without events of its own is worth a line only if it joins siblings. */
		if (!root->has_event && root->first_child && !root->first_child->next_sibling)
			root = root->first_child;
		print_subtree(&printer, root);
	}
}
