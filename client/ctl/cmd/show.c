#include "ctl/base/args.h"
#include "ctl/cmd/pipeline.h"

static int run(struct ctl *ctl)
{
	args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	return pipeline_run(&(struct pipeline){ input_open_file(ctl->args[0], true),
						.sink = sink_open_stdout(ctl) });
}

const struct command command_show = {
	"show", "FILE", "Print a saved stream",
	"FILE holds JSON lines, as from 'tracepointctl tail > FILE'; - is standard input.\n"
	"A damaged file gives every whole record, and the exit status 1. For a pager:\n\n"
	"  tracepointctl show --text FILE | less\n",
	run
};
