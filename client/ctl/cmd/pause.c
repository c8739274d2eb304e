/* pause, and its opposite. */
#include "ctl/base/args.h"
#include "ctl/net/request.h"

static int run(struct ctl *ctl)
{
	OWNED *params = must(json_object_new_object());

	args_parse(ctl, &(struct syntax){ .min_operands = 1, .max_operands = 1 });
	value_set_string(params, "sub", ctl->args[0]);
	return request_run(ctl, ctl->command->name, params, NULL);
}

const struct command command_pause = {
	"pause", "SUB", "Stop a subscription in the kernel",
	"Events are neither recorded nor counted meanwhile; readers are told by a gap.\n", run
};

const struct command command_resume = { "resume", "SUB", "Start a paused subscription", NULL, run };
