#include "ctl/base/args.h"
#include "ctl/base/output.h"
#include "ctl/input/file.h"

static void take(const struct tpd_record *record, void *ctl)
{
	output_record(ctl, record);
}

static int run(struct ctl *ctl)
{
	int status = args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	struct saved saved = { ctl->args[0], take, .userdata = ctl, .prints = true };

	if (!status)
		status = saved_read(&saved);
	return status ? status : saved.problems > 0;
}

const struct command command_show = {
	"show", "FILE", "Print a saved stream",
	"FILE holds JSON lines, as from 'tracepointctl tail > FILE'; - is standard input.\n"
	"A damaged file gives every whole record, and the exit status 1. For a pager:\n\n"
	"  tracepointctl show --text FILE | less\n",
	run
};
