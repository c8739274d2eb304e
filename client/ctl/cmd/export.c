#include "ctl/export/export.h"
#include "ctl/base/args.h"
#include "ctl/cmd/pipeline.h"

static const struct {
	const char *name;
	struct sink *(*open)(void);
} formats[] = {
	{ "chrome", export_open_chrome },
	{ "folded", export_open_folded },
};

static int run(struct ctl *ctl)
{
	const char *format = "";
	const struct arg options[] = { { "format", .text = &format }, { 0 } };

	args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = 1 });
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcmp(format, formats[i].name) == 0)
			return pipeline_run(&(struct pipeline){ input_open_file(ctl->args[0], true),
								.sink = formats[i].open() });
	usage_error(ctl, "give --format chrome or --format folded");
}

const struct command command_export = {
	"export", "--format chrome|folded FILE",
	"Turn a saved stream into a timeline or flame graph data",
	"  --format chrome  a trace that the Perfetto UI opens\n"
	"  --format folded  stacks and their counts, for flamegraph.pl or speedscope;\n"
	"                   record them with 'stack = kernel, user'\n\n"
	"The result goes to standard output. - is standard input.\n",
	run
};
