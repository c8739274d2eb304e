/* A process's line needs its end, so the tree is printed when the input ends. */
#include "ctl/base/args.h"
#include "ctl/sink/sink.h"
#include "ctl/view/process_tree.h"

/* Past this, the tree so far is printed and another is begun. */
#define HELD_BYTES_MAX (128 << 20)

struct tree_sink {
	struct sink sink;
	struct process_tree *tree;
	uint64_t taken, others, lost, gaps;
};

static void print_and_free(struct tree_sink *self)
{
	process_tree_print(stdout, self->tree);
	process_tree_free(self->tree);
}

static void tree_write(struct sink *sink, const struct tpd_record *record)
{
	struct tree_sink *self = (struct tree_sink *)sink;

	if (record->type == TPD_LOST)
		self->lost += record->count - record->repeated;
	self->gaps += record->type == TPD_GAP;
	if (record->type != TPD_EVENT || record->check == TPD_REPEAT)
		return;

	OWNED *event = json_tokener_parse(record->json);

	if (process_tree_add(self->tree, event, record->host))
		self->taken++;
	else
		self->others++;
	if (process_tree_bytes(self->tree) > HELD_BYTES_MAX) {
		print_and_free(self);
		self->tree = process_tree_new();
	}
}

static int tree_close(struct sink *sink, int status)
{
	struct tree_sink *self = (struct tree_sink *)sink;

	print_and_free(self);
	if (self->lost || self->gaps)
		printf("-- the tree may lack processes: %" PRIu64 " lost, %" PRIu64 " gap%s\n",
		       self->lost, self->gaps, self->gaps == 1 ? "" : "s");
	if (!status && !self->taken && self->others)
		notify("no event is an exec or an exit; the recipe 'processes' records those");
	return status;
}

struct sink *sink_open_tree(const struct ctl *ctl)
{
	if (ctl->format_chosen && ctl->json)
		usage_error(ctl, "--tree prints text, so it cannot go with --json");
	return NEW(struct tree_sink, { tree_write, .close = tree_close },
		   .tree = process_tree_new());
}
