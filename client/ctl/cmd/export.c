#include "ctl/export/export.h"
#include "ctl/base/args.h"

static int run(struct ctl *ctl)
{
	const char *format = "";
	const struct arg options[] = { { "format", .text = &format }, { 0 } };
	int status =
		args_parse(ctl, &(struct syntax){ options, .min_operands = 1, .max_operands = 1 });
	struct saved saved = { ctl->args[0], .prints = true };

	if (status)
		return status;
	if (strcmp(format, "chrome") == 0)
		status = export_chrome(&saved);
	else if (strcmp(format, "folded") == 0)
		status = export_folded(&saved);
	else
		return usage_error(ctl, "give --format chrome or --format folded");
	return status ? status : saved.problems > 0;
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
