
#include "ctl/base/args.h"
#include "ctl/cmd/pipeline.h"

static int run(struct ctl *ctl)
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
	run
};
