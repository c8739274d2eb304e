/* The commands that read a saved stream: show, verify and export. */
#include "ctl/base/args.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/export/export.h"
#include "ctl/input/keep.h"

static int run_show(struct ctl *ctl)
{
	const char *keep = NULL;
	bool as_tree = false;
	const struct arg options[] = { { "keep", .text = &keep }, { "tree", .flag = &as_tree }, { 0 } };

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = 1 });

	struct filter *filter = filter_open_keep(ctl, keep);
	struct sink *sink = as_tree ? sink_open_tree(ctl) : sink_open_stdout(ctl);

	return pipeline_run(
		&(struct pipeline){ input_open_file(ctl->args[0], true), sink, .filters = filter });
}

const struct command command_show = {
	"show", "FILE", "Print a saved stream",
	"FILE holds JSON lines, as from 'tracepointctl tail > FILE'; - is standard input.\n"
	"A damaged file gives every whole record, and the exit status 1. For a pager:\n\n"
	"  tracepointctl show --text FILE | less\n\n"
	"  --keep FILTER  " KEEP_HELP
	"  --tree         print execs and exits as a tree of processes\n",
	run_show
};

static int run_verify(struct ctl *ctl)
{
	args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	return pipeline_run(&(struct pipeline){ input_open_file(ctl->args[0], false),
						.sink = sink_open_verify(ctl) });
}

const struct command command_verify = {
	"verify", "FILE", "Check that a saved stream adds up",
	"Every number of every subscription must be delivered or reported lost, once, and\n"
	"events must be in time order. Otherwise the exit status is 1. Losses and gaps\n"
	"that the daemon reported are counted, and are no failure. - is standard input.\n",
	run_verify
};

static const struct {
	const char *name;
	struct sink *(*open)(void);
} formats[] = {
	{ "chrome", export_open_chrome },
	{ "folded", export_open_folded },
};

static int run_export(struct ctl *ctl)
{
	const char *format = "", *keep = NULL;
	const struct arg options[] = { { "format", .text = &format },
				       { "keep", .text = &keep },
				       { 0 } };

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = 1 });
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(format, formats[i].name) != 0)
			continue;

		struct filter *filter = filter_open_keep(ctl, keep);

		return pipeline_run(&(struct pipeline){ input_open_file(ctl->args[0], true),
							formats[i].open(), .filters = filter });
	}
	usage_error(ctl, "give --format chrome or --format folded");
}

const struct command command_export = {
	"export", "--format chrome|folded FILE",
	"Turn a saved stream into a timeline or flame graph data",
	"  --format chrome  a trace that the Perfetto UI opens\n"
	"  --format folded  stacks and their counts, for flamegraph.pl or speedscope;\n"
	"                   record them with 'stack = kernel, user'\n"
	"  --keep FILTER    " KEEP_HELP "\n"
	"The result goes to standard output. - is standard input.\n",
	run_export
};
