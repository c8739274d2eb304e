#include "request.h"
#include "terminal.h"

static void print(json_object *result)
{
	json_object *events = value_at(result, "events");

	for (size_t i = 0; i < value_length(events); i++) {
		terminal_puts(stdout, json_object_get_string(value_item(events, i)));
		putchar('\n');
	}
	if (value_length(events) == 0)
		notify("no tracepoint matches; a pattern is a glob, such as 'sched:*' or '*open*'");
}

static int run(struct ctl *ctl)
{
	return request_run_with_operand(ctl, "pattern", 0, print);
}

const struct command command_list = {
	"list", "[PATTERN]", "List this kernel's tracepoints",
	"PATTERN is a glob, such as 'sched:*' or '*open*'. For one name a line in a pipe,\n"
	"add --text.\n",
	run
};
