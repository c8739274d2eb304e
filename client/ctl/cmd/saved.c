/* The commands that read a saved stream: show, verify and export. */
#include "ctl/base/args.h"
#include "ctl/cmd/pipeline.h"
#include "ctl/export/export.h"
#include "ctl/input/keep.h"
#include "ctl/symbols/mapped_file.h"

static int run_show(struct ctl *ctl)
{
	const char *keep = NULL;
	bool as_tree = false;
	const struct arg options[] = { { "keep", .text = &keep },
				       { "tree", .flag = &as_tree },
				       { 0 } };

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

#if !defined(HAVE_PROTOBUF) || !defined(HAVE_ZLIB)
struct sink *export_open_pprof(enum export_weight weight)
{
	notify("this tracepointctl cannot write pprof; build it with protobuf-c and zlib");
	return NULL;
}
#endif

static const struct format {
	const char *name;
	struct sink *(*open)(enum export_weight weight);
} formats[] = {
	{ "chrome", export_open_chrome },
	{ "flamegraph", export_open_flamegraph },
	{ "folded", export_open_folded },
	{ "pprof", export_open_pprof },
};

static const struct format *find_format(const struct ctl *ctl, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcmp(name, formats[i].name) == 0)
			return &formats[i];
	usage_error(ctl, "give --format flamegraph, pprof, folded or chrome");
}

static enum export_weight find_weight(const struct ctl *ctl, const char *name)
{
	static const char *const names[] = {
		[WEIGHT_COUNT] = "count", [WEIGHT_DURATION] = "duration", [WEIGHT_SUM] = "sum"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return i;
	usage_error(ctl, "--weight takes count, duration or sum, not '%s'", name);
}

static int run_export(struct ctl *ctl)
{
	const char *format_name = "", *weight_name = NULL, *symbols = NULL, *keep = NULL;
	const struct arg options[] = { { "format", .text = &format_name },
				       { "weight", .text = &weight_name },
				       { "symbols", .text = &symbols },
				       { "keep", .text = &keep },
				       { 0 } };
	struct stat info;

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = 1 });

	const struct format *format = find_format(ctl, format_name);
	enum export_weight weight = find_weight(ctl, weight_name ?: "count");

	if (weight_name && format->open == export_open_chrome)
		usage_error(ctl, "--weight is for profiles, and chrome is a timeline");
	if (symbols && (stat(symbols, &info) < 0 || !S_ISDIR(info.st_mode)))
		usage_error(ctl, "--symbols takes a directory, which '%s' is not", symbols);
	mapped_file_set_directory(symbols);

	struct filter *filter = filter_open_keep(ctl, keep);

	return pipeline_run(&(struct pipeline){ input_open_file(ctl->args[0], true),
						.sink = format->open(weight), .filters = filter });
}

const struct command command_export = {
	"export", "--format flamegraph|pprof|folded|chrome FILE",
	"Turn a saved stream into a flame graph, a profile or a timeline",
	"  --format flamegraph  one SVG with zoom and search, for a browser\n"
	"  --format pprof       a gzipped profile, for 'go tool pprof'\n"
	"  --format folded      stacks and their weights, for flamegraph.pl or speedscope\n"
	"  --format chrome      a trace that the Perfetto UI opens\n"
	"  --weight WHAT        what a stack weighs: count (the default), duration or sum\n"
	"  --symbols DIR        look there first for programs and debug files\n"
	"  --keep FILTER        " KEEP_HELP "\n"
	"Record stacks with 'stack = kernel, user' and 'unwind = dwarf', or with the recipe\n"
	"cpu-profile. The result goes to standard output. - is standard input.\n",
	run_export
};
