/* A flame graph as one SVG. It reads well as a plain image, and its script adds zoom and search. */
#include <search.h>

#include "ctl/base/terminal.h"
#include "ctl/export/profile.h"
#include "ctl/view/format.h"

/* Past either, a stack ends at the frames that it shares with earlier ones. */
#define NODES_MAX 1000000
#define DEPTH_MAX 1024
/* Narrower frames are left out; their callers still have their weight. */
#define NARROWEST_SHARE 0.00005

/* In pixels. The script has the same. */
#define WIDTH 1200
#define MARGIN 10
#define ROW 16
#define TOP 56
#define BOTTOM 30
#define CHARACTER 7.3

static const char script[] =
#include <flamegraph_script.inc>
	;

struct node {
	struct node *parent;
	const char *name;
	int kind; /* of struct profile_frame */
	bool has_function;
	uint64_t weight;
	struct node *first_child, *next;
};

struct flamegraph {
	struct profile profile;
	struct node root;
	void *nodes; /* a tree of tsearch() */
	size_t node_count;
	bool is_cut;
};

static int compare_nodes(const void *a, const void *b)
{
	const struct node *left = a, *right = b;

	if (left->parent != right->parent)
		return (uintptr_t)left->parent < (uintptr_t)right->parent ? -1 : 1;
	return strcmp(left->name, right->name) ?: left->kind - right->kind;
}

/* Returns NULL if there is no room for a new one. */
static struct node *get_child(struct flamegraph *graph, struct node *parent,
			      const struct profile_frame *frame)
{
	struct node key = { parent, frame->name, frame->kind, .has_function = frame->has_function };
	struct node **found = tfind(&key, &graph->nodes, compare_nodes);

	if (found || graph->node_count == NODES_MAX)
		return found ? *found : NULL;

	struct node *node = must(malloc(sizeof(*node) + strlen(frame->name) + 1));

	*node = key;
	node->name = strcpy((char *)(node + 1), frame->name);
	must(tsearch(node, &graph->nodes, compare_nodes));
	graph->node_count++;
	return node;
}

static void add(struct profile *profile, const struct profile_stack *stack)
{
	struct flamegraph *graph = (struct flamegraph *)profile;
	struct node *node = &graph->root;

	node->weight += stack->weight;
	for (size_t i = 0; i < stack->count; i++) {
		if (i == DEPTH_MAX || !(node = get_child(graph, node, &stack->frames[i]))) {
			graph->is_cut = true;
			return;
		}
		node->weight += stack->weight;
	}
}

/* The walk is in the order of names, so each list of children ends up in the reverse. */
static void link_to_parent(const void *item, VISIT visit, int depth)
{
	struct node *node = *(struct node *const *)item;

	if (visit != postorder && visit != leaf)
		return;
	node->next = node->parent->first_child;
	node->parent->first_child = node;
}

static double share_of(const struct flamegraph *graph, uint64_t weight)
{
	return graph->root.weight ? (double)weight / (double)graph->root.weight : 0;
}

static int count_rows(const struct flamegraph *graph, const struct node *node)
{
	int most = 0;

	for (const struct node *child = node->first_child; child; child = child->next) {
		int rows = share_of(graph, child->weight) < NARROWEST_SHARE
				   ? 0
				   : count_rows(graph, child);

		most = MAX(most, rows);
	}
	return most + 1;
}

/* text has been through terminal_escape(). XML also forbids U+FFFE and U+FFFF. */
static void put_xml(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (strncmp(text + i, "\xef\xbf\xbe", 3) == 0 ||
		    strncmp(text + i, "\xef\xbf\xbf", 3) == 0) {
			fputs("&#xfffd;", stdout);
			i += 2;
		} else if (text[i] == '<' || text[i] == '>' || text[i] == '&') {
			printf("&#%d;", text[i]);
		} else {
			putchar(text[i]);
		}
	}
}

/* User code is red to yellow and the kernel blue; the shade comes from the name. */
static void put_color(const struct node *node)
{
	unsigned hash = 0;

	for (const char *at = node->name; *at; at++)
		hash = (hash + (unsigned char)*at) * 2654435761U;
	hash >>= 16;
	if (node->kind == FRAME_LABEL)
		fputs("#d0d0d0", stdout);
	else if (node->kind == FRAME_KERNEL)
		printf("#%02x%02xee", 130 + hash % 30, 180 + hash / 30 % 30);
	else if (node->has_function)
		printf("#f8%02x%02x", 135 + hash % 85, 70 + hash / 85 % 30);
	else
		printf("#e2%02xb0", 200 + hash % 16);
}

static void put_amount(const struct flamegraph *graph, uint64_t weight)
{
	if (graph->profile.weight == WEIGHT_DURATION)
		fputs(format_duration((double)weight).text, stdout);
	else
		printf("%" PRIu64 "%s", weight,
		       graph->profile.weight != WEIGHT_COUNT ? ""
		       : weight == 1                         ? " sample"
							     : " samples");
}

/* start is the weight of all that lies to its left. */
static void put_node(const struct flamegraph *graph, const struct node *node, uint64_t start, int y)
{
	CLEANUP(freep) char *name = terminal_escape(node->name);
	double x = MARGIN + share_of(graph, start) * (WIDTH - 2 * MARGIN),
	       width = share_of(graph, node->weight) * (WIDTH - 2 * MARGIN);
	size_t columns = (size_t)(MAX(width - 6, 0) / CHARACTER);
	bool fits = terminal_width(name) <= columns;

	printf("<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"><title>", start,
	       node->weight);
	put_xml(name, strlen(name));
	fputs(" (", stdout);
	put_amount(graph, node->weight);
	printf(", %.2f%%)</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"",
	       100 * share_of(graph, node->weight), x, y, width, ROW - 1);
	put_color(node);
	printf("\"/><text x=\"%.2f\" y=\"%d\">", x + 3, y + ROW - 5);
	if (fits || columns > 3)
		put_xml(name, fits ? strlen(name) : terminal_fit(name, columns - 1));
	printf("%s</text></g>\n", fits || columns <= 3 ? "" : "…");

	for (const struct node *child = node->first_child; child; child = child->next)
		start += child->weight;
	for (const struct node *child = node->first_child; child; child = child->next) {
		start -= child->weight;
		if (share_of(graph, child->weight) >= NARROWEST_SHARE)
			put_node(graph, child, start, y - ROW);
	}
}

static void put_time(const char *before, uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_S);
	struct tm parts;
	char text[64];

	if (localtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%F %T %Z", &parts))
		printf("%s%s", before, text);
}

/* The picture travels without the messages of the command, so it says itself what it lacks. */
static void put_heading(const struct flamegraph *graph)
{
	const struct profile *profile = &graph->profile;

	printf("<text id=\"heading\" x=\"%d\" y=\"20\">", MARGIN);
	put_amount(graph, graph->root.weight);
	fputs(profile->weight == WEIGHT_COUNT ? "" : " in all", stdout);
	if (profile->last_ns) {
		put_time(", from ", profile->first_ns);
		put_time(" to ", profile->last_ns);
	}
	if (profile->lost)
		printf("; %" PRIu64 " events were lost", profile->lost);
	if (profile->gaps)
		printf("; the stream has %" PRIu64 " gaps", profile->gaps);
	puts("</text>");
}

static void put_svg(struct flamegraph *graph)
{
	twalk(graph->nodes, link_to_parent);

	int height = TOP + ROW * count_rows(graph, &graph->root) + BOTTOM;

	printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	       "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
	       "viewBox=\"0 0 %d %d\">\n"
	       "<style>text{font:12px monospace;fill:#111}#heading{font-weight:bold}"
	       "#frames g{cursor:pointer}#frames g:hover rect{stroke:#111}#frames "
	       ".caller{opacity:.5}"
	       "#frames .hidden{display:none}#frames .match rect{fill:#e57cf5}"
	       "input,button{font:12px monospace;height:22px;box-sizing:border-box}</style>\n"
	       "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
	       WIDTH, height, WIDTH, height);
	put_heading(graph);
	puts("<g id=\"frames\">");
	put_node(graph, &graph->root, 0, height - BOTTOM - ROW);
	printf("</g>\n<text id=\"details\" x=\"%d\" "
	       "y=\"%d\"/>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
	       MARGIN, height - MARGIN, script);
}

static void finish(struct profile *profile, bool writes)
{
	struct flamegraph *graph = (struct flamegraph *)profile;

	if (writes)
		put_svg(graph);
	if (graph->is_cut)
		notify("some stacks are cut, at the limit of %d frames in one or %d in all; "
		       "export a shorter time, or use --format folded",
		       DEPTH_MAX, NODES_MAX);
	tdestroy(graph->nodes, free);
}

struct sink *export_open_flamegraph(enum export_weight weight)
{
	return NEW(struct flamegraph, profile_new(weight, add, finish),
		   .root = { .name = "all", .kind = FRAME_LABEL });
}
