/* pause, and its opposite. */
#include "request.h"

static int run(struct ctl *ctl)
{
	return request_run_with_operand(ctl, "sub", 1, NULL);
}

const struct command command_pause = {
	"pause", "SUB", "Stop a subscription in the kernel",
	"Events are neither recorded nor counted meanwhile; readers are told by a gap.\n", run
};

const struct command command_resume = { "resume", "SUB", "Start a paused subscription", NULL, run };
